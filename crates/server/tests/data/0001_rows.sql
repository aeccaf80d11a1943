-- Rows as the first format stores them. Every later release must read these, so they never change.
INSERT INTO request (id, repository_id, issue, phase, received_at, state, labelled) VALUES ('label-1-1-1798761600', 1, 1, 'waiting', 1,
  '{"state":"waiting","hold":"runs_per_day"}',
  '{"repository":{"id":1,"full_name":"acme/widget","default_branch":"main"},"issue":{"number":1,"title":"합계","body":null,"state":"open","user":{"id":2,"login":"maintainer","type":"User"},"labels":[{"name":"ai:ready"}],"updated_at":"2027-01-01T00:00:00Z","pull_request":null},"sender":{"id":2,"login":"maintainer","type":"User"}}');
INSERT INTO request (id, repository_id, issue, phase, received_at, state, labelled) VALUES ('label-1-2-1798761600', 1, 2, 'sent', 1,
  '{"state":"sent","at":1,"sends":1,"accepted":false}',
  '{"repository":{"id":1,"full_name":"acme/widget","default_branch":"main"},"issue":{"number":2,"title":"합계","body":null,"state":"open","user":{"id":2,"login":"maintainer","type":"User"},"labels":[{"name":"ai:ready"}],"updated_at":"2027-01-01T00:00:00Z","pull_request":null},"sender":{"id":2,"login":"maintainer","type":"User"}}');
INSERT INTO request (id, repository_id, issue, phase, received_at, state, labelled) VALUES ('label-1-3-1798761600', 1, 3, 'running', 1,
  '{"state":"running","run":{"id":9,"attempt":1,"url":"https://github.com/acme/widget/actions/runs/9"},"since":1}',
  '{"repository":{"id":1,"full_name":"acme/widget","default_branch":"main"},"issue":{"number":3,"title":"합계","body":null,"state":"open","user":{"id":2,"login":"maintainer","type":"User"},"labels":[{"name":"ai:ready"}],"updated_at":"2027-01-01T00:00:00Z","pull_request":null},"sender":{"id":2,"login":"maintainer","type":"User"}}');
INSERT INTO request (id, repository_id, issue, phase, received_at, state, labelled) VALUES ('label-1-4-1798761600', 1, 4, 'ended', 1,
  '{"state":"ended","ending":{"kind":"refused","gate":"label","passed":false,"reason":"the issue is closed","remedy":null},"run":null}',
  '{"repository":{"id":1,"full_name":"acme/widget","default_branch":"main"},"issue":{"number":4,"title":"합계","body":null,"state":"open","user":{"id":2,"login":"maintainer","type":"User"},"labels":[{"name":"ai:ready"}],"updated_at":"2027-01-01T00:00:00Z","pull_request":null},"sender":{"id":2,"login":"maintainer","type":"User"}}');
INSERT INTO request (id, repository_id, issue, phase, received_at, state, labelled) VALUES ('label-1-5-1798761600', 1, 5, 'ended', 1,
  '{"state":"ended","ending":{"kind":"reported","result":"ready","reason":"The review passed.","pull":{"number":8,"url":"https://github.com/acme/widget/pull/8"}},"run":{"id":9,"attempt":1,"url":"https://github.com/acme/widget/actions/runs/9"}}',
  '{"repository":{"id":1,"full_name":"acme/widget","default_branch":"main"},"issue":{"number":5,"title":"합계","body":null,"state":"open","user":{"id":2,"login":"maintainer","type":"User"},"labels":[{"name":"ai:ready"}],"updated_at":"2027-01-01T00:00:00Z","pull_request":null},"sender":{"id":2,"login":"maintainer","type":"User"}}');
INSERT INTO job (kind, subject, due) SELECT 'request', id, 1 FROM request;
