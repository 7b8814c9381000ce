VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BATON := $(CURDIR)/bin/baton
PREFIX ?= /usr/local
DIST ?= dist
SOAK ?= 1h
ARCHITECTURES ?= amd64 arm64
# End-to-end tests run the binary that `make build` made. ARGS goes to the program of a target.
TEST := BATON_BIN=$(BATON) go test -count=1

# The same flags everywhere, so that the build, the tests and the linters share what is compiled.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

.PHONY: build run install package deps test race bench drills mutants soak networks fuzz migrations powercuts bench-takeover lint clean

build: ## Build bin/baton, one static binary
	go build -ldflags '-X main.version=$(VERSION)' -o $(BATON) ./cmd/baton

run: build ## Start a durable broker on loopback; a second `make run` becomes its slave
	exec bin/baton start $(ARGS)

install: build ## Copy the binary to $(PREFIX)/bin
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/baton "$(DESTDIR)$(PREFIX)/bin/baton"

package: ## Put a .deb and a tarball for each architecture in dist/
	scripts/package "$(VERSION)" "$(DIST)" $(ARCHITECTURES)

deps:
	scripts/install-deps

test: build deps ## Install what the tests need, and run them
	$(TEST) -p 3 -timeout 20m ./...

race: build deps ## Run the tests of the Go packages under the race detector
	CGO_ENABLED=1 $(TEST) -race -p 2 -timeout 30m ./broker/... ./cmd/... ./failover/... ./lock/... ./persistence/... $(ARGS)

bench: build deps ## Measure Baton beside its peers
	BATON_BIN=$(BATON) go run ./test/bench $(ARGS)

drills: build deps ## Put every pairing of store and locker through every fault, 20 rounds each, and print the outages
	$(TEST) ./test/replicated -run ThreeEmpty -elections 50
	$(TEST) ./persistence/replicated -run Simulation -seeds 3000
	$(TEST) ./test/drill -run EveryPairing -v -timeout 60m -rounds 20 $(ARGS)
	$(TEST) ./test/drill -run '^$$' -bench FailoverTable -benchtime 1x -timeout 60m -rounds 20 $(ARGS)

mutants: deps ## Remove each fence and each sync in turn, and demand that a test fails
	go run ./test/mutants $(ARGS)

soak: build deps ## Run mixed traffic and random faults over the three durable stores, for SOAK (an hour)
	$(TEST) ./test/drill -run Soak -v -timeout 0 -soak $(SOAK)

networks: build ## Kill each master and cut each link of three bridged groups, 20 times
	$(TEST) ./test/network -run Drill -v -timeout 30m -rounds 20 $(ARGS)

fuzz: ## Run every fuzz target for FUZZTIME (30s)
	scripts/fuzz $(or $(FUZZTIME),30s)

migrations: build deps ## Alternate with each ActiveMQ on each store ten times, and crash every kind of takeover
	$(TEST) ./test/migration -v -timeout 120m -turns 10 -seeds 40 $(ARGS)

powercuts: deps ## Cut the power of a simulated disk 100,000 times, and more in takeovers and replication
	$(TEST) ./persistence/kahadb -run TestPowerCuts -v -timeout 120m -cuts 100000 $(ARGS)
	$(TEST) ./persistence/replicated ./test/migration -run TestPowerCuts -v -timeout 120m -cuts 5000

bench-takeover: deps ## Time a takeover of 500,000 messages beside ActiveMQ's rebuild of the same store
	go test ./test/migration -run '^$$' -bench Takeover -benchtime 3x -timeout 30m

screenshot: build deps ## Picture each page of the console in .cache/screenshots, and renew docs/console.png
	mkdir -p .cache/screenshots
	$(TEST) ./test/admin -run BusyPair -screenshots $(CURDIR)/.cache/screenshots
	cp .cache/screenshots/Overview-light.png docs/console.png

lint: deps ## Run the linters of every language
	scripts/lint

clean:
	rm -rf bin dist
