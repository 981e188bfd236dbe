PREFIX ?= /usr/local
FUZZTIME ?= 3m
export PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

# The tag leaves out a Markdown parser that urfave/cli would set up at every start.
export BUILD_FLAGS := -trimpath -ldflags=-s -tags=urfave_cli_no_docs
TEST_TAGS := interop,conformance,soak,compat
GOLANGCI_LINT_VERSION := 2.12.2
NFPM := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
# The commits that have been released. Today's mcpq must open what each of them stores.
RELEASED := 03d2c0d 4956c93
SHARE := $(DESTDIR)$(PREFIX)/share

build:
	CGO_ENABLED=0 go build $(BUILD_FLAGS) -o bin/ .

install: build
	install -d $(DESTDIR)$(PREFIX)/bin $(SHARE)/man/man1 $(SHARE)/man/man5 \
		$(SHARE)/bash-completion/completions $(SHARE)/zsh/site-functions $(SHARE)/fish/vendor_completions.d
	install -m 755 bin/mcpq $(DESTDIR)$(PREFIX)/bin
	install -m 644 man/pages/*.1 $(SHARE)/man/man1
	install -m 644 man/pages/*.5 $(SHARE)/man/man5
	install -m 644 completions/mcpq.bash $(SHARE)/bash-completion/completions/mcpq
	install -m 644 completions/mcpq.zsh $(SHARE)/zsh/site-functions/_mcpq
	install -m 644 completions/mcpq.fish $(SHARE)/fish/vendor_completions.d

man: build
	rm -r man/pages
	bin/mcpq man man/pages

dist: build bin/nfpm
	packaging/dist.sh

test:
	go test ./...

race:
	go test -race -parallel 4 ./...

# With the settings of a release, vet compiles what "make dist" then need not.
lint: bin/golangci-lint
	test -z "$$(gofmt -l $$(git ls-files '*.go') | tee /dev/stderr)"
	bin/golangci-lint run --build-tags $(TEST_TAGS)
	for os in linux darwin windows; do GOOS=$$os CGO_ENABLED=0 go vet -trimpath -tags $(TEST_TAGS) ./... || exit; done

interop conformance: test/node/node_modules
	go test -tags $@ -count=1 -timeout 20m ./test/$@

interop: test/hosts/node_modules bin/python

compat:
	for commit in $(RELEASED); do test/compat/run.sh $$commit || exit; done

windows:
	test/windows/run.sh ./...

soak:
	go test -tags soak -count=1 -v $(SOAK) ./test/soak

fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "./$${file%/*}" || exit; done

# Some peers call home as they start, so the network has only loopback.
bench: test/bench/peers/node_modules test/node/node_modules
	go mod download
	unshare -rn sh -c 'ip link set lo up && go run ./test/bench $(BENCH)'

%/node_modules: %/package-lock.json
	cd $* && npm ci
	touch $@

bin/python:
	micromamba create -y -q -p $(CURDIR)/$@ -c conda-forge fastmcp=3.1.0 mcp=1.28.1

# Compiling the linter takes minutes, so conda-forge's build is used where micromamba is installed.
bin/golangci-lint:
ifeq ($(shell command -v micromamba),)
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
else
	micromamba create -y -q -p $(CURDIR)/bin/lint -c conda-forge golangci-lint=$(GOLANGCI_LINT_VERSION)
	ln -s lint/bin/golangci-lint $@
endif

bin/nfpm:
	GOBIN=$(CURDIR)/bin go install $(NFPM)

.PHONY: build install man dist test race lint interop conformance compat windows soak fuzz bench
