VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BATON := $(CURDIR)/bin/baton
# End-to-end tests run the binary that `make build` made. ARGS goes to the program of a target.
TEST := BATON_BIN=$(BATON) go test -count=1

.PHONY: build run test lint deps bench drills clean

build: ## Build bin/baton, one static binary
	CGO_ENABLED=0 go build -trimpath -ldflags '-X main.version=$(VERSION)' -o bin/baton ./cmd/baton

run: build ## Start a durable broker on loopback; a second `make run` becomes its slave
	exec bin/baton start $(ARGS)

deps:
	scripts/install-deps

test: build deps ## Install what the tests need, and run them
	$(TEST) -p 3 -timeout 20m ./...

lint: deps ## Run the linters of every language
	scripts/lint

clean:
	rm -rf bin dist
