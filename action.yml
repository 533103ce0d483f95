name: Keras mixed-precision conformance
description: Check a library's layers under mixed precision, and annotate the lines that break.
branding:
  icon: check-square
  color: red

inputs:
  targets:
    description: Files or directories that declare targets, or built-in suites, separated by spaces.
    required: true
  baseline:
    description: A file of known failures, which do not fail the job.
    default: ""
  name:
    description: The environment's name in reports. Jobs that are shards of one run share it.
    default: ci
  modes:
    description: Any of eager, graph and xla, separated by spaces. The default is eager, or xla on a TPU.
    default: ""
  arguments:
    description: More arguments for `conformance run`, quoted as in a shell.
    default: ""
  out:
    description: The directory for results, reproducers and, under site/, the site and badges.
    default: conformance-report

runs:
  using: composite
  steps:
    - name: Install keras-conformance beside the library
      shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"

    # A checkout starts without the last run's site, which holds the history. The cache has it.
    - name: Name this job's site
      id: site
      shell: bash
      env:
        INPUT_NAME: ${{ inputs.name }}
      run: |
        digest=$(python -c 'import sys, zlib; print(zlib.crc32(sys.stdin.buffer.read()))' \
          <<<"$GITHUB_WORKFLOW $GITHUB_JOB $INPUT_NAME")
        echo "name=conformance-site-$digest" >>"$GITHUB_OUTPUT"
    - uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/${{ steps.site.outputs.name }}
        key: ${{ steps.site.outputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.site.outputs.name }}-

    - name: Check the targets
      shell: bash
      # Inputs arrive as variables, so that the shell never runs their text.
      env:
        INPUT_TARGETS: ${{ inputs.targets }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_MODES: ${{ inputs.modes }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_OUT: ${{ inputs.out }}
        LAST_SITE: ${{ runner.temp }}/${{ steps.site.outputs.name }}
      run: |
        options=("--name=$INPUT_NAME" "--out=$INPUT_OUT")
        if [[ -n $INPUT_BASELINE ]]; then options+=("--baseline=$INPUT_BASELINE"); fi
        for mode in $INPUT_MODES; do options+=("--mode=$mode"); done
        words=$(python -c 'import shlex, sys; print(*shlex.split(sys.stdin.read()), sep="\n")' \
          <<<"$INPUT_TARGETS $INPUT_ARGUMENTS")
        while IFS= read -r word; do
          if [[ -n $word ]]; then options+=("${word%$'\r'}"); fi
        done <<<"$words"

        status=0
        python -m keras_conformance run "${options[@]}" || status=$?
        if ((status <= 1)) && [[ -f $INPUT_OUT/results.json ]]; then
          site=$INPUT_OUT/site
          if [[ -d $LAST_SITE && ! -e $site ]]; then cp -R -- "$LAST_SITE" "$site"; fi
          python -m keras_conformance report "--out=$site" -- "$INPUT_OUT/results.json"
          rm -rf -- "$LAST_SITE"
          mkdir -- "$LAST_SITE"
          cp -R -- "$site/history.json" "$site/results" "$LAST_SITE"
        fi
        exit "$status"

    - uses: actions/cache/save@v5
      if: ${{ !cancelled() }}
      with:
        path: ${{ runner.temp }}/${{ steps.site.outputs.name }}
        key: ${{ steps.site.outputs.name }}-${{ github.run_id }}-${{ github.run_attempt }}
