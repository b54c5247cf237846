# Never run. scripts/lint-workflows checks its inputs and outputs against action.yml.
on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - id: orders
        uses: ./
        with:
          config: sqlite.yaml
          mode: run
          baseline: accepted.json
          working-directory: examples/orders
          markdown-max-rows: 20
          html-max-rows: 100
          comment: true
          comment-key: orders
          version: 1.0.0
          command: veridelta
          token: ${{ github.token }}
      - if: ${{ !cancelled() && steps.orders.outputs.status == 'drift' }}
        env:
          CODE: ${{ steps.orders.outputs.exit-code }}
          ROWS: ${{ steps.orders.outputs.added }} ${{ steps.orders.outputs.removed }} ${{ steps.orders.outputs.changed }}
          REPORTS: ${{ steps.orders.outputs.reports }}
        run: echo "$CODE $ROWS $REPORTS"
