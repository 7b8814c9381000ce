package main

import (
	"fmt"
	"runtime"
)

// version is set by the release build, with -ldflags "-X main.version=...".
var version = "devel"

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("baton %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
