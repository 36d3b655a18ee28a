name: agentrun
description: Run a coding agent within a policy, to a checked patch.

inputs:
  task:
    description: The task file, relative to working-directory. Left out, the action only puts agentrun on the PATH.
  vars:
    description: The task's variables, one NAME=VALUE a line. For text that has line breaks, or that others wrote, use var-files.
  var-files:
    description: Variables to read from files, one NAME=PATH a line.
  model:
    description: PROVIDER/NAME, in place of the task's model.
  working-directory:
    description: The folder to run in.
    default: .
  policy:
    description: An organisation's policy file.
  out:
    description: The run folder. Left out, it is a new one in the runner's temporary folder.
  upload:
    description: Whether to upload the run folder as an artifact, also when the run fails.
    default: "false"
  artifact-name:
    description: The name of that artifact.
    default: agentrun
  bubblewrap:
    description: Whether to install bubblewrap and allow user namespaces, with sudo. Otherwise Linux runners use Landlock.
    default: "false"
  cache:
    description: Whether to keep the binary in the Actions cache. Turn it off in a job that can write.
    default: "true"

outputs:
  status:
    description: How the run ended, as in result.json. Empty if it never started.
    value: ${{ steps.run.outputs.status }}
  exit-code:
    description: The exit code of agentrun.
    value: ${{ steps.run.outputs.exit-code }}
  changed:
    description: Whether the patch has changes.
    value: ${{ steps.run.outputs.changed }}
  verified:
    description: Whether there were checks, and they passed.
    value: ${{ steps.run.outputs.verified }}
  message:
    description: The model's final answer.
    value: ${{ steps.run.outputs.message }}
  output:
    description: The result that fits the task's output_schema, as JSON.
    value: ${{ steps.run.outputs.output }}
  patch:
    description: The path of diff.patch.
    value: ${{ steps.run.outputs.patch }}
  summary:
    description: The path of summary.md.
    value: ${{ steps.run.outputs.summary }}
  run-dir:
    description: The path of the run folder.
    value: ${{ steps.run.outputs.run-dir }}
  cost-usd:
    description: The cost in dollars. Empty if a price is unknown.
    value: ${{ steps.run.outputs.cost-usd }}

# Inputs reach the scripts through the environment alone, so that none can become shell.
runs:
  using: composite
  steps:
    - name: Check the inputs, and name the binary
      id: prepare
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_UPLOAD: ${{ inputs.upload }}
        INPUT_BUBBLEWRAP: ${{ inputs.bubblewrap }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_OUT: ${{ inputs.out }}
        FOR_A_RUN: ${{ inputs.vars }}${{ inputs.var-files }}${{ inputs.model }}${{ inputs.policy }}${{ inputs.out }}
      run: |
        fail() { echo "::error title=agentrun::$1"; exit 2; }
        [[ $RUNNER_OS == Linux || $RUNNER_OS == macOS ]] || fail "agentrun needs a Linux or macOS runner"
        for value in "$INPUT_UPLOAD" "$INPUT_BUBBLEWRAP" "$INPUT_CACHE"; do
          [[ $value == true || $value == false ]] || fail "upload, bubblewrap and cache must each be true or false"
        done
        [[ -n $INPUT_TASK || ( -z $FOR_A_RUN && $INPUT_UPLOAD == false ) ]] || fail "the inputs describe a run, and task is empty"
        [[ $INPUT_OUT != *[$'\r\n']* ]] || fail "out must be one line"

        out=${INPUT_OUT:-$RUNNER_TEMP/agentrun-run-$$-$RANDOM}
        [[ $out == /* ]] || out=$PWD/$out

        # A branch or a tag can move, so the binary is named by its source.
        cd "$GITHUB_ACTION_PATH"
        hash=(sha256sum)
        command -v sha256sum >/dev/null || hash=(shasum -a 256)
        source=$(find . -name .git -prune -o -type f -exec "${hash[@]}" {} + | LC_ALL=C sort | "${hash[@]}")
        {
          echo "out=$out"
          echo "source=${source:0:20}"
          echo "bin=$RUNNER_TEMP/agentrun-${source:0:20}"
        } >>"$GITHUB_OUTPUT"

    - name: Restore the binary
      id: restore
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.bin }}
        key: agentrun-${{ runner.os }}-${{ runner.arch }}-${{ steps.prepare.outputs.source }}

    - name: Build the binary
      shell: bash
      env:
        AGENTRUN_BIN: ${{ steps.prepare.outputs.bin }}
        SOURCE: ${{ steps.prepare.outputs.source }}
      run: |
        if [[ ! -x $AGENTRUN_BIN/agentrun ]]; then
          # Any Go from 1.21 fetches the one that go.mod asks for. setup-go would change the job's.
          go=$(command -v go || true)
          if [[ -z $go ]]; then
            for candidate in "$RUNNER_TOOL_CACHE"/go/*/*/bin/go; do
              if [[ -x $candidate ]]; then go=$candidate; fi
            done
          fi
          if [[ -z $go ]]; then
            echo "::error title=agentrun::this runner has no Go to build agentrun with; add actions/setup-go before this step"
            exit 7
          fi
          scratch=$(mktemp -d "$RUNNER_TEMP/agentrun-build-XXXXXX")
          trap 'rm -rf "$scratch"' EXIT
          cd "$GITHUB_ACTION_PATH"
          unset GOROOT GOOS GOARCH GOAMD64 GOARM64 GOEXPERIMENT GOCACHEPROG
          GOTOOLCHAIN=auto GOWORK=off CGO_ENABLED=0 GOFLAGS=-modcacherw GOCACHE=$scratch/cache GOMODCACHE=$scratch/modules \
            "$go" build -trimpath -buildvcs=false -tags urfave_cli_no_docs \
            -ldflags "-s -w -X agentrun/runner/cli.version=source-$SOURCE" -o "$AGENTRUN_BIN/agentrun" .
        fi
        echo "$AGENTRUN_BIN" >>"$GITHUB_PATH"

    # Now, and not as the job ends, so that nothing a run does can reach the cache.
    - name: Save the binary
      if: inputs.cache == 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.bin }}
        key: agentrun-${{ runner.os }}-${{ runner.arch }}-${{ steps.prepare.outputs.source }}

    - name: Enable bubblewrap
      if: inputs.bubblewrap == 'true' && runner.os == 'Linux'
      shell: bash
      run: |
        if ! command -v bwrap >/dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -qq --no-install-recommends bubblewrap
        fi
        # Ubuntu's AppArmor keeps user namespaces from programs that have no profile.
        if [[ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        fi

    - name: Run the task
      id: run
      if: inputs.task != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGENTRUN_BIN: ${{ steps.prepare.outputs.bin }}
        INPUT_OUT: ${{ steps.prepare.outputs.out }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_VARS: ${{ inputs.vars }}
        INPUT_VAR_FILES: ${{ inputs.var-files }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_POLICY: ${{ inputs.policy }}
      run: |
        flags=("--out=$INPUT_OUT")
        each_line() {
          while IFS= read -r line; do
            line=${line%$'\r'}
            if [[ $line == *[![:space:]]* ]]; then flags+=("$1=$line"); fi
          done <<<"$2"
        }
        each_line --var "$INPUT_VARS"
        each_line --var-file "$INPUT_VAR_FILES"
        if [[ -n $INPUT_MODEL ]]; then flags+=("--model=$INPUT_MODEL"); fi
        if [[ -n $INPUT_POLICY ]]; then flags+=("--policy=$INPUT_POLICY"); fi
        # The runner signals only this process when the job is cancelled.
        exec "$AGENTRUN_BIN/agentrun" run "${flags[@]}" -- "$INPUT_TASK"

    - name: Upload the run folder
      if: always() && inputs.upload == 'true' && steps.prepare.outputs.out != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.prepare.outputs.out }}
        include-hidden-files: true
        overwrite: true
