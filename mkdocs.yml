# The manual as a site. `make docs` gathers the pages in docs_dir, and has Zensical build them.
site_name: Veridelta
docs_dir: target/manual/pages
site_dir: target/manual/site
# Each page keeps its place, so that links to other files hold.
use_directory_urls: false

theme:
  # The theme's fonts would come from the network.
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

# Only what a repository's own viewer shows too.
markdown_extensions:
  - sane_lists
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Overview: README.md
  - Contents: docs/index.md
  - Tutorial: docs/tutorial.md
  - Guides:
      - Looking at rows: docs/diff.md
      - Explaining drift: docs/explaining.md
      - Signing off a migration: docs/signing-off.md
      - Structure: docs/structure.md
      - Real tables: docs/real-tables.md
      - Repairs: docs/repairs.md
      - A nightly job: docs/nightly.md
      - dbt, and plain SQL: docs/dbt.md
      - Pull requests: docs/ci.md
      - Contracts: docs/contracts.md
      - AI agents: docs/agents.md
      - Coming from the Python package: docs/from-python.md
  - Reference:
      - Command line: docs/command-line.md
      - Configuration: docs/configuration.md
      - Settings: docs/settings.md
      - Rules: docs/rules.md
      - Settings in combination: docs/combinations.md
      - Outputs: docs/outputs.md
      - Files: docs/files.md
      - Typed files: docs/typed-files.md
      - Backends: docs/backends.md
      - Trino and ClickHouse: docs/engines.md
      - Warehouses: docs/warehouses.md
      - Logins: docs/logins.md
      - Python: docs/python.md
      - Rust: docs/library.md
      - Glossary: docs/glossary.md
      - Changelog: CHANGELOG.md
  - How it works:
      - Strategies: docs/strategies.md
      - Performance: docs/performance.md
      - Architecture: docs/architecture.md
      - Contributing: CONTRIBUTING.md
