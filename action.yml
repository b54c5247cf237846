name: Veridelta
description: Tells whether two tables hold the same data, and keeps the answer in one pull request comment.
branding: {icon: check-square, color: green}

inputs:
  config:
    description: The configuration or the suite, from the working directory.
    default: veridelta.yaml
  mode:
    description: "`run` for one comparison, `suite` for many, or `dbt` for the project in the working directory."
    default: run
  baseline:
    description: A file of accepted drift, or for a suite a folder of them, from the working directory.
    default: ""
  select:
    description: Only these comparisons of a suite, with commas between their names, or dbt's selectors.
    default: ""
  exclude:
    description: The comparisons to leave out, written as for `select`.
    default: ""
  where:
    description: A SQL condition that narrows the rows of both sides.
    default: ""
  dbt-state:
    description: For dbt, the folder with production's manifest.json.
    default: ""
  dbt-target:
    description: For dbt, the target in profiles.yml.
    default: ""
  dbt-state-target:
    description: For dbt, another target, where production needs its own connection.
    default: ""
  dbt-models:
    description: For dbt, `modified` or `all`.
    default: modified
  working-directory:
    description: Where the comparison runs.
    default: .
  markdown-max-rows:
    description: How many changed values the comment and the job summary show, of each comparison.
    default: "0"
  html-max-rows:
    description: How many rows each table of the HTML report shows. Whoever can download the artifact sees them.
    default: "0"
  comment:
    description: "`false` posts no comment."
    default: "true"
  comment-key:
    description: Names the comment and the artifact. Give each comparison its own.
    default: default
  version:
    description: The version to install.
    default: 1.0.0
  command:
    description: The name or path of an installed executable. With it, nothing is installed.
    default: ""
  token:
    description: Posts the comment, so it must be able to write to pull requests.
    default: ${{ github.token }}

outputs:
  status:
    description: "`match`, `drift` or `failed`."
    value: ${{ steps.compare.outputs.status }}
  exit-code:
    description: 0, 1 or 3.
    value: ${{ steps.compare.outputs.exit-code }}
  added:
    description: Rows only in the target. Empty for a suite or a failed run.
    value: ${{ steps.compare.outputs.added }}
  removed:
    description: Rows only in the source. Empty for a suite or a failed run.
    value: ${{ steps.compare.outputs.removed }}
  changed:
    description: Rows that differ. Empty for a suite or a failed run.
    value: ${{ steps.compare.outputs.changed }}
  reports:
    description: The folder of summary.md, report.html and report.json.
    value: ${{ steps.compare.outputs.reports }}

runs:
  using: composite
  steps:
    - id: compare
      name: Compare
      shell: bash
      env:
        VERIDELTA_CI_CONFIG: ${{ inputs.config }}
        VERIDELTA_CI_MODE: ${{ inputs.mode }}
        VERIDELTA_CI_BASELINE: ${{ inputs.baseline }}
        VERIDELTA_CI_SELECT: ${{ inputs.select }}
        VERIDELTA_CI_EXCLUDE: ${{ inputs.exclude }}
        VERIDELTA_CI_WHERE: ${{ inputs.where }}
        VERIDELTA_CI_DBT_STATE: ${{ inputs.dbt-state }}
        VERIDELTA_CI_DBT_TARGET: ${{ inputs.dbt-target }}
        VERIDELTA_CI_DBT_STATE_TARGET: ${{ inputs.dbt-state-target }}
        VERIDELTA_CI_DBT_MODELS: ${{ inputs.dbt-models }}
        VERIDELTA_CI_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        VERIDELTA_CI_MARKDOWN_MAX_ROWS: ${{ inputs.markdown-max-rows }}
        VERIDELTA_CI_HTML_MAX_ROWS: ${{ inputs.html-max-rows }}
        VERIDELTA_CI_COMMENT: ${{ inputs.comment }}
        VERIDELTA_CI_COMMENT_KEY: ${{ inputs.comment-key }}
        VERIDELTA_CI_VERSION: ${{ inputs.version }}
        VERIDELTA_CI_COMMAND: ${{ inputs.command }}
        VERIDELTA_CI_TOKEN: ${{ inputs.token }}
      run: exec python3 -I "$GITHUB_ACTION_PATH/integrations/compare.py" github

    - name: Keep the reports
      if: ${{ always() && steps.compare.outputs.reports != '' }}
      # A full artifact store must not change the verdict.
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        name: veridelta-${{ inputs.comment-key }}
        path: ${{ steps.compare.outputs.reports }}
        overwrite: true
