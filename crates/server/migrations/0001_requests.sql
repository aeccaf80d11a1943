-- Only TEXT and BIGINT, which SQLite and PostgreSQL read alike. Times are Unix milliseconds.

-- Keyed by the body's digest: the delivery id is not signed, so a replay could change it.
CREATE TABLE delivery (
    digest      TEXT PRIMARY KEY,
    guid        TEXT NOT NULL,
    event       TEXT NOT NULL,
    payload     TEXT NOT NULL,
    received_at BIGINT NOT NULL
);

CREATE TABLE request (
    id            TEXT PRIMARY KEY,
    repository_id BIGINT NOT NULL,
    issue         BIGINT NOT NULL,
    -- The branch that it works on. For a pull request it is null until the gates have fetched that.
    branch        TEXT,
    asked         TEXT NOT NULL,
    -- By GitHub's clock, in seconds. Requests for one branch run in this order.
    asked_at      BIGINT NOT NULL,
    state         TEXT NOT NULL,
    -- The name of the state, for queries.
    phase         TEXT NOT NULL,
    received_at   BIGINT NOT NULL,
    -- Null unless the request may have started a run.
    dispatched_at BIGINT,
    -- Why it is to be cancelled, if it is.
    cancellation  TEXT
);
CREATE INDEX request_by_issue ON request (repository_id, issue);
CREATE INDEX request_by_branch ON request (repository_id, branch);
CREATE INDEX request_by_dispatch ON request (repository_id, dispatched_at);
CREATE INDEX request_by_phase ON request (phase, received_at);

-- A request's status comment. There is a row only once the gates have found someone to tell.
CREATE TABLE notice (
    request_id   TEXT PRIMARY KEY REFERENCES request (id),
    nonce        TEXT NOT NULL,
    maybe_posted BIGINT NOT NULL DEFAULT 0,
    reacted      BIGINT NOT NULL DEFAULT 0,
    comment_id   BIGINT,
    shown        TEXT
);

CREATE TABLE job (
    kind        TEXT NOT NULL,
    subject     TEXT NOT NULL,
    due         BIGINT NOT NULL,
    lease       BIGINT NOT NULL DEFAULT 0,
    lease_until BIGINT NOT NULL DEFAULT 0,
    failures    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, subject)
);
CREATE INDEX job_by_due ON job (kind, due);

-- Each gate's answer, each change of state and each write to GitHub. Append only.
CREATE TABLE audit (
    at      BIGINT NOT NULL,
    subject TEXT NOT NULL,
    action  TEXT NOT NULL,
    detail  TEXT NOT NULL
);
CREATE INDEX audit_by_subject ON audit (subject, at);

-- Updating the one row puts the transactions that count active runs in a line.
CREATE TABLE dispatch_lock (turns BIGINT NOT NULL);
INSERT INTO dispatch_lock (turns) VALUES (0);
