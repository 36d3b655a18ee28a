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
  publish:
    description: >-
      For the job that can write. In place of a run, download the artifact of an earlier job's, and publish it as the
      task says. The binary then never comes from the cache, and no sandbox is set up.
    default: "false"
  artifact-name:
    description: The name of the artifact.
    default: agentrun
  bubblewrap:
    description: >-
      Whether to install bubblewrap and allow user namespaces, with sudo. auto does so on GitHub's own Linux runners,
      and changes no other host. Without bubblewrap, Linux runners use Landlock.
    default: auto
  cache:
    description: Whether to keep a binary that had to be built in the Actions cache. Turn it off in a job that can write.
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
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BUBBLEWRAP: ${{ inputs.bubblewrap }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_OUT: ${{ inputs.out }}
        FOR_A_RUN: ${{ inputs.vars }}${{ inputs.var-files }}${{ inputs.model }}${{ inputs.policy }}${{ inputs.out }}
      run: |
        fail() { echo "::error title=agentrun::$1"; exit 2; }
        [[ $RUNNER_OS == Linux || $RUNNER_OS == macOS ]] || fail "agentrun needs a Linux or macOS runner"
        for value in "$INPUT_UPLOAD" "$INPUT_PUBLISH" "$INPUT_CACHE"; do
          [[ $value == true || $value == false ]] || fail "upload, publish and cache must each be true or false"
        done
        [[ $INPUT_BUBBLEWRAP =~ ^(auto|true|false)$ ]] || fail "bubblewrap must be auto, true or false"
        [[ -n $INPUT_TASK || ( -z $FOR_A_RUN && $INPUT_UPLOAD == false && $INPUT_PUBLISH == false ) ]] ||
          fail "the inputs describe a run, and task is empty"
        [[ $INPUT_PUBLISH == false || ( -z $INPUT_MODEL && $INPUT_UPLOAD == false ) ]] ||
          fail "publish starts no run, so leave out model and upload"
        [[ $INPUT_OUT != *[$'\r\n']* ]] || fail "out must be one line"

        out=${INPUT_OUT:-$RUNNER_TEMP/agentrun-run-$$-$RANDOM}
        [[ $out == /* ]] || out=$PWD/$out

        # A branch or a tag can move, so the binary is named by its source.
        cd "$GITHUB_ACTION_PATH"
        hash=(sha256sum)
        command -v sha256sum >/dev/null || hash=(shasum -a 256)
        source=$(find . -name .git -prune -o -type f ! -path ./.github/release.txt -exec "${hash[@]}" {} + | LC_ALL=C sort | "${hash[@]}")
        {
          echo "out=$out"
          echo "hash=${hash[*]}"
          echo "source=${source:0:20}"
          echo "bin=$RUNNER_TEMP/agentrun-${source:0:20}"
        } >>"$GITHUB_OUTPUT"

    # The release workflow writes release.txt into the commit that it tags. So whoever trusts this
    # commit has trusted the hashes in it, and needn't trust the server or a cache.
    - name: Download the release's binary
      id: download
      shell: bash
      env:
        AGENTRUN_BIN: ${{ steps.prepare.outputs.bin }}
        HASH: ${{ steps.prepare.outputs.hash }}
        SOURCE: ${{ steps.prepare.outputs.source }}
      run: |
        pins=$GITHUB_ACTION_PATH/.github/release.txt
        instead() { echo "$1, so agentrun is built from its source"; exit 0; }
        grep -qsx "source $SOURCE" "$pins" || instead "This commit is not a release"
        case $RUNNER_OS in Linux) os=linux ;; *) os=darwin ;; esac
        case ${RUNNER_ARCH-} in X64) arch=amd64 ;; ARM64) arch=arm64 ;; *) arch=other ;; esac
        read -r pinned archive < <(grep "_${os}_$arch\.tar\.gz$" "$pins") || instead "The release has nothing for this machine"

        file=$(mktemp "$RUNNER_TEMP/agentrun-release-XXXXXX")
        trap 'rm -f "$file"' EXIT
        url=$(sed -n 's/^url //p' "$pins")/$archive
        curl --fail --silent --show-error --location --connect-timeout 10 --max-time 120 --retry 2 --output "$file" "$url" ||
          instead "The release can't be downloaded"
        read -ra hash <<<"$HASH"
        [[ $("${hash[@]}" <"$file") == "$pinned "* ]] ||
          instead "::warning title=agentrun::$url doesn't have the hash that this commit pins"
        mkdir -p "$AGENTRUN_BIN"
        tar -xzf "$file" -C "$AGENTRUN_BIN" --no-same-owner --strip-components 1 "${archive%.tar.gz}/agentrun"
        echo "found=true" >>"$GITHUB_OUTPUT"

    - name: Restore the binary
      id: restore
      if: inputs.cache == 'true' && inputs.publish != 'true' && steps.download.outputs.found != 'true'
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
      if: >-
        inputs.cache == 'true' && inputs.publish != 'true' &&
        steps.download.outputs.found != 'true' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.bin }}
        key: agentrun-${{ runner.os }}-${{ runner.arch }}-${{ steps.prepare.outputs.source }}

    - name: Enable bubblewrap
      if: inputs.bubblewrap != 'false' && inputs.publish != 'true' && runner.os == 'Linux'
      shell: bash
      env:
        INPUT_BUBBLEWRAP: ${{ inputs.bubblewrap }}
        CONTAINER: ${{ job.container.id }}
      run: |
        # auto changes only a machine that is thrown away after the job. A container's kernel is not its own to change.
        [[ $INPUT_BUBBLEWRAP == true || ( ${RUNNER_ENVIRONMENT-} == github-hosted && -z $CONTAINER ) ]] || exit 0
        works() { bwrap --unshare-pid --unshare-net --ro-bind / / true 2>/dev/null; }
        as_root() { if command -v sudo >/dev/null; then sudo -n "$@"; else "$@"; fi; }
        install() { as_root apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=60 bubblewrap; }
        set_up() {
          # The image's lists of packages are usually new enough, and an update takes longer than all the rest.
          command -v bwrap >/dev/null || install || { as_root apt-get update -qq && install; } || return
          # Ubuntu's AppArmor keeps user namespaces from programs that have no profile.
          works || [[ ! -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]] ||
            as_root sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
        }
        if ! set_up && [[ $INPUT_BUBBLEWRAP == true ]]; then
          echo "::error title=agentrun::bubblewrap can't be set up: that needs apt-get, and sudo or root"
          exit 7
        fi
        works || echo "::warning title=agentrun::bubblewrap doesn't work here, so commands run under Landlock, which is weaker"

    - name: Download the run folder
      if: inputs.publish == 'true'
      uses: actions/download-artifact@v8
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.prepare.outputs.out }}

    - name: Run the task, or publish its run
      id: run
      if: inputs.task != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGENTRUN_BIN: ${{ steps.prepare.outputs.bin }}
        INPUT_OUT: ${{ steps.prepare.outputs.out }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_PUBLISH: ${{ inputs.publish }}
        INPUT_VARS: ${{ inputs.vars }}
        INPUT_VAR_FILES: ${{ inputs.var-files }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_POLICY: ${{ inputs.policy }}
        # In a container these are the host's paths. With the "=" before them, the runner leaves them so.
        HOST_TEMP: =${{ runner.temp }}/
        HOST_WORKSPACE: =${{ github.workspace }}/
      run: |
        INPUT_VAR_FILES=${INPUT_VAR_FILES//"$HOST_TEMP"/=$RUNNER_TEMP/}
        INPUT_VAR_FILES=${INPUT_VAR_FILES//"$HOST_WORKSPACE"/=${GITHUB_WORKSPACE-}/}
        flags=("--out=$INPUT_OUT")
        if [[ $INPUT_PUBLISH == true ]]; then flags=("--task=$INPUT_TASK"); fi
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
        if [[ $INPUT_PUBLISH == true ]]; then exec "$AGENTRUN_BIN/agentrun" publish "${flags[@]}" -- "$INPUT_OUT"; fi
        echo $$ >"$RUNNER_TEMP/agentrun.pid"
        # The runner signals only this process when the job is cancelled.
        exec "$AGENTRUN_BIN/agentrun" run "${flags[@]}" -- "$INPUT_TASK"

    # In a container, a cancellation or a timeout stops only "docker exec", and the run goes on.
    - name: Stop a run that is still going
      if: always() && inputs.task != '' && steps.prepare.outputs.out != ''
      shell: bash
      env:
        INPUT_OUT: ${{ steps.prepare.outputs.out }}
      run: |
        pid=$(cat "$RUNNER_TEMP/agentrun.pid" 2>/dev/null) || exit 0
        rm "$RUNNER_TEMP/agentrun.pid"
        going() { grep -qsaF -e "--out=$INPUT_OUT" "/proc/$pid/cmdline"; }
        if going; then kill -TERM "$pid" || true; fi
        for ((tenths = 0; tenths < 600; tenths++)); do
          going || exit 0
          sleep 0.1
        done

    - name: Upload the run folder
      if: always() && inputs.upload == 'true' && steps.prepare.outputs.out != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.prepare.outputs.out }}
        include-hidden-files: true
        overwrite: true
