# Each target installs what it needs first: see .ci/setup.

export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
# Many tests mostly wait, as for a window of the learner.
export RUST_TEST_THREADS ?= $(shell expr 2 + $$(nproc))
LINTERS := target/linters/bin
FORWARDER := target/release/weir-dpdk
TRAINER := PYTHONPATH=$(CURDIR)/learner target/trainer/bin/python
MODEL ?= waf-core/score/built-in.model
# Tests do without link-time optimisation.
QUICK := --profile quick --locked

# The project's own files that match the patterns, whether or not git knows them yet.
files = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))

.PHONY: build quick for-tests for-browser console dpdk run test test-rust test-filter test-model test-ui model model-card test-image image vm screenshots bench lint deb install uninstall clean
.NOTPARALLEL:

build: console
	cargo build --release --locked --workspace --lib --bin weir

# The program has the console built into it.
console:
	@.ci/setup build
	@$(MAKE) --no-print-directory --silent ui/dist/index.html

ui/dist/index.html: $(call files,ui ':!ui/tests') mgmt-api/server/openapi.json
	npm --prefix ui run --silent build -- --logLevel warn

# The forwarder for hardware profiles that choose DPDK.
dpdk:
	@.ci/setup dpdk
	@$(MAKE) --no-print-directory --silent $(FORWARDER)

$(FORWARDER): $(wildcard kernel-bpf/*.h kernel-bpf/dpdk/*)
	mkdir -p $(@D)
	$(CC) -O3 -Wall -Wextra -Wno-unused-parameter -fno-strict-aliasing -o $@ $(filter %.c,$^) \
		$$(pkg-config --cflags --libs libdpdk)

run: build
	@python3 tests/demo.py target/release/weir

test: test-rust test-model test-ui

for-tests: console
	@.ci/setup test
	@$(MAKE) --no-print-directory --silent dpdk FORWARDER=target/quick/weir-dpdk

quick: console
	cargo build $(QUICK) --workspace --lib --bins --examples

for-browser: quick
	@.ci/setup browser

test-rust: for-tests
	cargo test $(QUICK) --no-fail-fast

# The part of test-rust that needs root, for its network namespaces.
test-filter: for-tests
	cargo test $(QUICK) --test filter

test-model: quick
	@.ci/setup model
	$(TRAINER) -m unittest discover -s tests/model

test-ui: for-browser
	npm --prefix ui test

screenshots: for-browser
	npm --prefix ui run screenshots

# Trains the model of the attack score. TRAIN takes the trainer's flags, such as --marks FILE.
model:
	@.ci/setup model
	$(TRAINER) -m attack_score train $(MODEL) $(TRAIN)

model-card: quick
	@.ci/setup model
	$(TRAINER) -m attack_score evaluate $(MODEL) --weir target/quick/weir --shared ../shared

bench: build
	@.ci/setup bench
	cargo run --release --locked --bin weir-bench -- $(BENCH)

lint:
	@.ci/setup lint
	cargo fmt --check
	cargo fmt --check --manifest-path tests/bench/peers/zentinel/Cargo.toml
	cargo clippy --locked --all-targets -- -D warnings
	clang-format --dry-run --Werror $(call files,'*.c' '*.cc' '*.h')
	$(LINTERS)/ruff format --check
	$(LINTERS)/ruff check
	MYPYPATH=learner $(LINTERS)/mypy --python-executable target/trainer/bin/python $(call files,'*.py')
	npm --prefix ui run lint
	shellcheck .ci/run .ci/setup $(call files,'*.sh' 'mgmt-api/package/deb/p*' image/root/usr/lib/weir/console)
	tests/image/units.sh

# These three take root. docs/appliance.md has their variables.
image: console
	@.ci/setup image
	image/build.sh

vm: $(if $(wildcard target/image/weir.raw),,image)
	test -e target/image/vm.raw || { cp --sparse=always target/image/weir.raw target/image/vm.raw && truncate -s 16G target/image/vm.raw; }
	image/vm.sh target/image/vm.raw

test-image: console
	@.ci/setup image
	@.ci/setup browser
	tests/image/build.sh
	unshare --net sh -ec 'ip link set lo up; python3 -m unittest discover -v --failfast -s tests/image'
	image/tree.sh run cargo test $(QUICK) -p weir-conformance --test conformance

deb: build
	mgmt-api/package/deb.sh target/release target

# Both take PREFIX (default /usr/local) and DESTDIR. After `make`, `sudo make install` builds
# nothing: root may have no Rust.
install: $(if $(and $(SUDO_USER),$(wildcard target/release/weir)),,build)
	mgmt-api/package/install.sh install target/release

uninstall:
	mgmt-api/package/install.sh uninstall

clean:
	rm -rf target ui/dist ui/node_modules ui/src/api/generated
