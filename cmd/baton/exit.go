package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"syscall"

	"github.com/alecthomas/kong"

	"baton/broker/admin/api"
	"baton/failover/client"
	"baton/failover/namesrv"
)

// Exit codes; those above 2 are from sysexits.h. An error chooses its own by implementing kong.ExitCoder.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitMissing     = 66
	exitUnavailable = 69
	exitNotNow      = 75
	exitDenied      = 77
	exitConfig      = 78
)

// exitError gives an error an exit code.
type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }
func (e exitError) Unwrap() error { return e.error }

func usageErrorf(format string, arguments ...any) error {
	return exitError{fmt.Errorf(format, arguments...), exitUsage}
}

var exitCodesByStatus = map[int]int{
	http.StatusBadRequest: exitUsage, http.StatusNotFound: exitMissing, http.StatusServiceUnavailable: exitUnavailable,
	http.StatusUnauthorized: exitDenied, http.StatusForbidden: exitDenied,
	http.StatusConflict: exitNotNow, http.StatusInsufficientStorage: exitNotNow,
}

func exitCodeOf(err error) int {
	var (
		coded    kong.ExitCoder
		refusal  *namesrv.Refusal
		answer   *api.Error
		rejected *client.RefusedError
	)
	switch {
	case errors.As(err, &coded):
		return coded.ExitCode()
	case errors.As(err, &answer):
		return max(exitCodesByStatus[answer.Status], exitFailure)
	case errors.As(err, &refusal):
		return max(exitCodesByStatus[refusal.Status], exitFailure)
	case errors.As(err, &rejected) && rejected.Denied:
		return exitDenied
	case errors.Is(err, client.ErrBadURL):
		return exitUsage
	case errors.Is(err, client.ErrUnreachable), errors.As(err, new(*url.Error)), errors.Is(err, syscall.ECONNREFUSED):
		return exitUnavailable
	}
	return exitFailure
}
