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
          python -m keras_conformance report "--out=$INPUT_OUT/site" -- "$INPUT_OUT/results.json"
        fi
        exit "$status"
