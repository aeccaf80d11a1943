# Labelwright's workflow. It belongs on the default branch, as .github/workflows/ai-dev.yml.
#
# The jobs that run a model can only read. The job that can write has no model key and runs no code of the repository.
# There is no concurrency group, because a group drops waiting runs: the server queues requests instead.
name: Labelwright

# The server and the runner find a request's runs by the id that ends this title.
run-name: "Labelwright for #${{ inputs.issue_number }}, ${{ fromJSON(inputs.request || '{}').id || 'by hand' }}"

on:
  workflow_dispatch:
    inputs:
      issue_number:
        description: The issue to work on
        type: string
        required: true
      task_type:
        description: feature, bugfix, test, docs or plan. If empty, the issue's labels decide
        type: string
      prompt:
        description: Anything to add to the issue's text
        type: string
      head_branch:
        description: Leave empty
        type: string
      request:
        description: Leave empty; the server fills it in
        type: string

permissions: {}

env:
  LABELWRIGHT_RUNNER_URL: ${{ vars.LABELWRIGHT_RUNNER_URL }}
  LABELWRIGHT_RUNNER_SHA256: ${{ vars.LABELWRIGHT_RUNNER_SHA256 }}
  GEMINI_MODELS: ${{ vars.GEMINI_MODELS }}
  GOOGLE_GEMINI_BASE_URL: ${{ vars.GOOGLE_GEMINI_BASE_URL }}

jobs:
  plan:
    name: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      actions: read # to find earlier runs, their saved work, and CI logs
      contents: read
      issues: read # to find the label or the command, and who gave it
      pull-requests: read # to read the pull request and its feedback
    outputs:
      artifact: ${{ steps.upload.outputs.artifact-id }}
      proceed: ${{ steps.work.outputs.proceed }}
    steps:
      - name: Install the runner
        run: |
          : "${LABELWRIGHT_RUNNER_URL:?is not an Actions variable}" "${LABELWRIGHT_RUNNER_SHA256:?is not an Actions variable}"
          curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/labelwright-runner" "$LABELWRIGHT_RUNNER_URL"
          echo "$LABELWRIGHT_RUNNER_SHA256  $RUNNER_TEMP/labelwright-runner" | sha256sum --check --quiet
          chmod +x "$RUNNER_TEMP/labelwright-runner"
      - name: Prepare the sandbox
        run: |
          command -v bwrap || { sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap; }
          # Ubuntu's AppArmor rules deny the user namespace that bubblewrap needs.
          bwrap --unshare-all --ro-bind / / true || sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Plan
        id: work
        timeout-minutes: 25
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
        run: exec "$RUNNER_TEMP/labelwright-runner" plan --dir labelwright
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        id: upload
        if: always()
        with:
          name: labelwright-plan-${{ github.run_attempt }}
          path: labelwright
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 30

  implement:
    name: implement
    needs: plan
    if: needs.plan.outputs.proceed == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 100
    permissions:
      contents: read
    outputs:
      artifact: ${{ steps.upload.outputs.artifact-id }}
      proceed: ${{ steps.work.outputs.proceed }}
    steps:
      - name: Install the runner
        run: |
          : "${LABELWRIGHT_RUNNER_URL:?is not an Actions variable}" "${LABELWRIGHT_RUNNER_SHA256:?is not an Actions variable}"
          curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/labelwright-runner" "$LABELWRIGHT_RUNNER_URL"
          echo "$LABELWRIGHT_RUNNER_SHA256  $RUNNER_TEMP/labelwright-runner" | sha256sum --check --quiet
          chmod +x "$RUNNER_TEMP/labelwright-runner"
      - name: Prepare the sandbox
        run: |
          command -v bwrap || { sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap; }
          # Ubuntu's AppArmor rules deny the user namespace that bubblewrap needs.
          bwrap --unshare-all --ro-bind / / true || sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # Steps that install this project's toolchains go here, with their caches off.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          artifact-ids: ${{ needs.plan.outputs.artifact }}
          merge-multiple: true
          path: labelwright
      - name: Implement
        id: work
        timeout-minutes: 90
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
        run: exec "$RUNNER_TEMP/labelwright-runner" implement --dir labelwright
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        id: upload
        if: always()
        with:
          name: labelwright-implement-${{ github.run_attempt }}
          path: labelwright
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 30

  evaluate:
    name: evaluate
    needs: implement
    if: needs.implement.outputs.proceed == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      artifact: ${{ steps.upload.outputs.artifact-id }}
    steps:
      - name: Install the runner
        run: |
          : "${LABELWRIGHT_RUNNER_URL:?is not an Actions variable}" "${LABELWRIGHT_RUNNER_SHA256:?is not an Actions variable}"
          curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/labelwright-runner" "$LABELWRIGHT_RUNNER_URL"
          echo "$LABELWRIGHT_RUNNER_SHA256  $RUNNER_TEMP/labelwright-runner" | sha256sum --check --quiet
          chmod +x "$RUNNER_TEMP/labelwright-runner"
      - name: Prepare the sandbox
        run: |
          command -v bwrap || { sudo apt-get update -qq && sudo apt-get install -qq -y bubblewrap; }
          # Ubuntu's AppArmor rules deny the user namespace that bubblewrap needs.
          bwrap --unshare-all --ro-bind / / true || sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # Steps that install this project's toolchains go here, with their caches off.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          artifact-ids: ${{ needs.implement.outputs.artifact }}
          merge-multiple: true
          path: labelwright
      - name: Evaluate
        id: work
        timeout-minutes: 50
        env:
          GITHUB_TOKEN: ${{ github.token }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }} # zizmor: ignore[secrets-outside-env]
        run: exec "$RUNNER_TEMP/labelwright-runner" evaluate --dir labelwright
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        id: upload
        if: always()
        with:
          name: labelwright-evaluate-${{ github.run_attempt }}
          path: labelwright
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 30

  publish:
    name: publish
    needs: [plan, implement, evaluate]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read # to rule out an earlier run of the same request
      contents: write # to push the work branch
      issues: write # to say why there is no pull request
      pull-requests: write # to open it and post the review
      statuses: write # to put the verdict on its head
    steps:
      - name: Install the runner
        run: |
          : "${LABELWRIGHT_RUNNER_URL:?is not an Actions variable}" "${LABELWRIGHT_RUNNER_SHA256:?is not an Actions variable}"
          curl --fail --silent --show-error --location --retry 3 --output "$RUNNER_TEMP/labelwright-runner" "$LABELWRIGHT_RUNNER_URL"
          echo "$LABELWRIGHT_RUNNER_SHA256  $RUNNER_TEMP/labelwright-runner" | sha256sum --check --quiet
          chmod +x "$RUNNER_TEMP/labelwright-runner"
      # From the last job that left one. Without any, the runner still tells the issue.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: needs.plan.outputs.artifact
        continue-on-error: true
        with:
          artifact-ids: >-
            ${{ needs.evaluate.result != 'skipped' && needs.evaluate.outputs.artifact
            || needs.implement.result != 'skipped' && needs.implement.outputs.artifact
            || needs.plan.outputs.artifact }}
          merge-multiple: true
          path: labelwright
      - name: Publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec "$RUNNER_TEMP/labelwright-runner" publish --dir labelwright
      # What a later run goes on from.
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: labelwright-work-${{ github.run_attempt }}
          path: labelwright
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 30
      # What the server reads. It is apart, so that it stays small.
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: labelwright-outcome-${{ github.run_attempt }}
          path: labelwright/outcome.json
          include-hidden-files: true
          if-no-files-found: error
          retention-days: 30
