IMAGE ?= bootwatch:0.1.0
# Anything with a `build` command that takes -f and -t.
BUILDER ?= $(firstword $(foreach tool,buildah podman docker,$(shell command -v $(tool))) buildah)
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt))
TARGET ?= $(shell rustc --print host-tuple)
OUT := $(or $(CARGO_TARGET_DIR),target)
# These run on the oldest Kubernetes too.
MAIN_LAB_TESTS := spine:: diagnosis:: watch_cache
# The lab's tests mostly wait, but each control plane takes a core for three seconds and 400 MB.
LAB_THREADS ?= 4
SEED ?= 1
FAULTS ?= 1000
FUZZ_SECONDS ?= 600

.PHONY: demo test lint e2e image image-context faults fuzz bench generate samples build

## A real control plane, the operator and some broken webhooks. STAY=1 leaves it up.
demo: build
	$(OUT)/debug/demo $(if $(STAY),--stay)

## Every test that needs no root, the lab's included.
test: build
	cargo test --workspace --locked -- --test-threads=$(LAB_THREADS)
	BOOTWATCH_LAB_KUBERNETES=1.29.4 cargo test --workspace --locked --test lab -- --test-threads=$(LAB_THREADS) $(MAIN_LAB_TESTS)

lint:
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir $(OUT) --all-targets --locked -- -D warnings
	"$$(e2e/tools.sh linters)/shellcheck" --external-sources --source-path=SCRIPTDIR .ci/run e2e/*.sh e2e/kubeadm/*.sh
	"$$(e2e/tools.sh linters)/cargo-deny" check licenses bans

## The chart and the image on two kubeadm clusters. Needs root.
e2e: image-context
	e2e/kubeadm/run.sh $(OUT)/image

image: image-context
	$(BUILDER) build -f Containerfile -t $(IMAGE) $(OUT)/image

image-context:
	RUSTFLAGS="-C target-feature=+crt-static" cargo build --release --locked --target $(TARGET) --bin bootwatch
	mkdir -p $(OUT)/image
	cp $(OUT)/$(TARGET)/release/bootwatch LICENSE $(OUT)/image/
	cp $(CA_BUNDLE) $(OUT)/image/ca-certificates.crt

faults: build
	$(OUT)/debug/faults --seed $(SEED) --count $(FAULTS)

## Needs cargo-fuzz.
fuzz:
	for target in log metrics; do \
		mkdir -p fuzz/corpus/$$target && \
		cargo fuzz run --sanitizer none $$target fuzz/corpus/$$target fuzz/seeds/$$target -- \
			-dict=fuzz/words.dict -max_len=8192 -timeout=5 -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

## ONLY=cli, or another of the names in `bench --help`, runs one part. LOGS=FOLDER mixes other real logs.
bench:
	cargo build --workspace --release --locked --bin bootwatch --bin bench
	$(OUT)/release/bench $(if $(LOGS),--logs $(LOGS)) $(ONLY)

## The CRD, the chart's copy of it, and the reference tables in docs/.
generate:
	BOOTWATCH_GENERATE=1 cargo test --workspace --test cli generated::

samples: build
	BOOTWATCH_LAB_KUBERNETES=1.29.4 $(OUT)/debug/capture tests/samples/v1.29.log
	BOOTWATCH_LAB_KUBERNETES=1.29.4 $(OUT)/debug/capture tests/samples/v1.29-json.log -- --logging-format=json
	$(OUT)/debug/capture tests/samples/v1.34.log

build:
	cargo build --workspace --locked
