# `make test` installs and starts what the tests need, runs them, and stops what it started.

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/veridelta
DUCKDB_VERSION := 2.0.0-r.1

export DUCKDB_LIB_DIR ?= $(CACHE)/duckdb-$(DUCKDB_VERSION)
export LD_LIBRARY_PATH := $(DUCKDB_LIB_DIR)$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))

# Most tests spend part of their time waiting for a server.
export RUST_TEST_THREADS ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

# One feature set everywhere, so that the dependencies are built once.
CARGO_FLAGS := --locked --features duckdb
DUCKDB := $(DUCKDB_LIB_DIR)/libduckdb.$(if $(filter Darwin,$(shell uname)),dylib,so)

# Tests check outputs with other projects' own decoders, which are Python packages.
PYTHON_HOME := $(CACHE)/python
PYTHON_READY := $(PYTHON_HOME)/$(firstword $(shell cksum < tests/requirements.txt)).ready
export VERIDELTA_TEST_PYTHON := $(PYTHON_HOME)/bin/python

# Each of these lists is installed apart, since they need different versions of DuckDB.
PACKAGE_LISTS := $(wildcard tests/emulators/*.txt) tests/tools/dbt.txt tests/tools/lakes.txt
EMULATORS := $(CACHE)/emulators
EMULATORS_READY := $(EMULATORS)/$(firstword $(shell cat $(PACKAGE_LISTS) | cksum)).ready
export VERIDELTA_TEST_DBT := $(EMULATORS)/dbt/bin/dbt
export VERIDELTA_TEST_LAKES := $(EMULATORS)/lakes/bin/python

# Servers from conda-forge, each in a folder of its own.
CONDA := $(CACHE)/conda
TRINO := $(CONDA)/trino-server-434
MYSQL := $(CONDA)/mysql-server-9.6.0
SEAWEEDFS := $(CONDA)/seaweedfs-4.18
export VERIDELTA_TEST_WEED := $(SEAWEEDFS)/bin/weed

# Where the Python package is built and tested.
PACKAGE := $(CACHE)/package
PACKAGE_READY := $(PACKAGE)/$(firstword $(shell cksum < tests/tools/package.txt)).ready
IN_PACKAGE := VIRTUAL_ENV=$(PACKAGE) PATH="$(PACKAGE)/bin:$$PATH"
PYTEST := $(IN_PACKAGE) VERIDELTA_TEST_BINARY=$(PACKAGE)/bin/veridelta scripts/with-servers pytest --quiet

BENCH_PYTHON := $(CACHE)/bench-python
BENCH_DATACOMPY := $(CACHE)/bench-datacompy
BENCH_PACKAGE := $(CACHE)/bench-package
PROFILE ?= release
DIST ?= dist
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)

.PHONY: quick test-tools test test-rust test-mariadb test-mysql python-package test-python test-live test-installs lint-tools lint release wheel bench-tools bench bench-wide schemas docs serve-docs

test: test-mariadb python-package
	scripts/beside '$(PYTEST)' $(MAKE) test-mysql

# No emulator: the unit tests, every case on the main routes, and the released interface.
QUICK_TESTS := parquet:: duckdb_pushdown:: postgres_pushdown:: postgres_mysql_checksum:: sqlite_pushdown:: text_files:: \
	tests:: layout:: released_ property::polars schemas::

quick: $(DUCKDB) $(PYTHON_READY)
	scripts/with-servers cargo test $(CARGO_FLAGS) --lib --test cases --test integration -- $(QUICK_TESTS)

# What depends on the server, to run on MySQL after MariaDB.
MYSQL_TESTS := mysql mariadb every_letter json_compares results_table::each results_table::keys servers::limits \
	servers::names real_tables::scope::a_window real_tables::copies::one_key
MYSQL_TESTS += $(addprefix repairs::,checks clients foreign_keys identities other_rows partitions place settings suites \
	triggers unique_indexes values)
# A sample needs MD5, which this MySQL has only once it is added.
MYSQL_SAMPLE_TESTS := a_sample_ property::combined::mysql $(addsuffix ::sample,mysql_pushdown mysql_local mysql_statement mysql_checksum \
	mysql_sqlite_checksum mysql_parquet_checksum)

test-tools: $(PYTHON_READY) $(EMULATORS_READY) $(TRINO)/ready $(MYSQL)/ready $(SEAWEEDFS)/ready
	command -v java || scripts/install-packages default-jre-headless
	command -v chromedriver || scripts/install-packages chromium chromium-driver
	command -v pgloader || scripts/install-packages pgloader
	command -v sqlite3 || scripts/install-packages sqlite3

CARGO_TEST := cargo test $(CARGO_FLAGS) --no-fail-fast

test-rust: test-mariadb
	test -n '$(TESTS)' || $(MAKE) test-mysql

# Every Rust test, with MariaDB as the MySQL server. The cases take the time that the others spend waiting.
test-mariadb: $(DUCKDB) test-tools
	cargo test $(CARGO_FLAGS) --no-run
	VERIDELTA_TEST_REQUIRE_ALL=1 scripts/with-emulators $(EMULATORS) scripts/with-servers scripts/with-trino $(TRINO) \
		scripts/beside 'nice -n 5 $(CARGO_TEST) --test cases $(TESTS)' $(CARGO_TEST) --lib --test integration $(TESTS)
	$(CARGO_TEST) --doc $(TESTS)

test-mysql: $(DUCKDB) $(PYTHON_READY) $(MYSQL)/ready
	scripts/with-mysql $(MYSQL) scripts/with-servers sh -ec '\
		$(CARGO_TEST) --test cases --test integration -- $(MYSQL_TESTS) --skip sample --skip property::combined; \
		scripts/add-md5; \
		$(CARGO_TEST) --test cases --test integration -- $(MYSQL_SAMPLE_TESTS)'

python-package: $(DUCKDB) $(PACKAGE_READY)
	$(IN_PACKAGE) maturin develop --quiet --features duckdb,python

# The package, its command, the MCP server, the CI integrations and the manual's examples.
test-python: python-package $(EMULATORS_READY)
	$(PYTEST)

# Runs the cases on each service whose VERIDELTA_LIVE_* variable is set.
test-live: $(DUCKDB)
	env | grep -q '^VERIDELTA_LIVE_' || { echo 'No VERIDELTA_LIVE_* variable is set. See CONTRIBUTING.md.'; exit 1; }
	scripts/with-servers cargo test $(CARGO_FLAGS) --test integration --test cases -- --ignored live_

# Three builds of the last commit, so it is no part of `make test`. PROFILE=dev makes them quicker.
test-installs:
	scripts/test-installs $(PROFILE)

lint-tools: $(DUCKDB) $(PACKAGE_READY)

lint: lint-tools docs
	$(PACKAGE)/bin/ruff check .
	$(PACKAGE)/bin/mypy --strict python/veridelta integrations/*.py scripts/*.py
	$(PACKAGE)/bin/mypy --strict --ignore-missing-imports --follow-imports skip benches
	scripts/lint-workflows
	cargo fmt --check
	$(IN_PACKAGE) cargo clippy $(CARGO_FLAGS) --features python --all-targets -- -D warnings

release: $(DUCKDB)
	cargo build $(CARGO_FLAGS) --release

# It carries the DuckDB library.
wheel: $(DUCKDB) $(PACKAGE_READY)
	$(IN_PACKAGE) maturin build --profile $(PROFILE) --features duckdb,python --auditwheel repair --out $(DIST)

bench-tools: release
	python3 -m venv $(BENCH_PYTHON) $(BENCH_DATACOMPY)
	$(BENCH_PYTHON)/bin/pip install --quiet --compile -r benches/requirements.txt
	$(BENCH_DATACOMPY)/bin/pip install --quiet --compile -r benches/datacompy.txt

bench: bench-tools $(TRINO)/ready
	command -v pt-table-sync || scripts/install-packages percona-toolkit
	TRINO_JAVA_OPTIONS=-Xmx6G scripts/with-servers scripts/with-trino $(TRINO) \
		$(BENCH_PYTHON)/bin/python benches/run.py $(TARGET_DIR)/release/veridelta $(CACHE)/bench-data $(WORKLOADS)

# The package has the reference's name, so it gets an interpreter of its own.
bench-wide: bench-tools $(PACKAGE_READY)
	python3 -m venv --clear $(BENCH_PACKAGE)
	$(IN_PACKAGE) maturin build --release --features duckdb,python --auditwheel skip --out $(BENCH_PACKAGE)/wheel
	$(BENCH_PACKAGE)/bin/pip install --quiet --compile $(BENCH_PACKAGE)/wheel/*.whl
	VERIDELTA_PYTHON=$(BENCH_PACKAGE)/bin/python scripts/with-servers \
		$(BENCH_PYTHON)/bin/python benches/wide.py $(TARGET_DIR)/release/veridelta $(CACHE)/bench-data $(WORKLOADS)

schemas: $(DUCKDB) $(PACKAGE_READY)
	cargo run $(CARGO_FLAGS) -- schema > schema/veridelta.schema.json
	for name in run validate baseline report suite suite-config suggest crosswalk contract contract-compare contract-check error; \
	 do cargo run $(CARGO_FLAGS) -- schema $$name > schema/$$name.schema.json || exit; done
	$(PACKAGE)/bin/python scripts/settings_page.py

# mkdocs.yml names these folders too.
docs: $(PACKAGE_READY)
	rm -rf target/manual
	$(PACKAGE)/bin/python scripts/gather_manual.py target/manual/pages
	$(PACKAGE)/bin/zensical build --strict --clean

serve-docs: docs
	python3 -m http.server --bind 127.0.0.1 --directory target/manual/site 8000

$(PYTHON_READY):
	python3 -c 'import ensurepip' || scripts/install-packages python3-venv
	python3 -m venv --clear $(PYTHON_HOME)
	$(PYTHON_HOME)/bin/pip install --quiet -r tests/requirements.txt
	touch $@

$(PACKAGE_READY):
	python3 -c 'import ensurepip' || scripts/install-packages python3-venv
	python3 -m venv --clear $(PACKAGE)
	$(PACKAGE)/bin/pip install --quiet -r tests/tools/package.txt
	touch $@

$(EMULATORS_READY): | $(PYTHON_READY)
	for list in $(PACKAGE_LISTS); do \
		home=$(EMULATORS)/$$(basename $$list .txt); \
		python3 -m venv --clear $$home && $$home/bin/pip install --quiet -r $$list || exit; \
	done
	touch $@

$(CONDA)/%/ready:
	command -v micromamba || { echo 'Install micromamba, then run again.'; exit 1; }
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(@D) --override-channels --channel conda-forge $$(echo $* | sed 's/\(.*\)-/\1=/')
	touch $@

$(DUCKDB):
	scripts/fetch-duckdb $(DUCKDB_VERSION) $(DUCKDB_LIB_DIR)
