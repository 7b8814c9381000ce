package drill

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// reserved are the attributes that a drill keeps to itself. Most name things outside it.
var reserved = []string{
	"directory", "indexDirectory", "directoryArchive", "dataDirectory", "dataSource", "lockDataSource", "leaseHolderId",
	"bind", "advertise", "securityToken", "zkAddress", "zkPath", "zkUser", "zkPassword", "sync", "failIfLocked", "createTablesOnStartup",
}

// isTuning tells the attributes that a user may set. It also refuses whatever looks like a path, an
// address or a hidden value, so that a drill from a production config cannot reach production.
func isTuning(name, value string) bool {
	isReserved := func(other string) bool { return strings.EqualFold(other, strings.ReplaceAll(name, "-", "")) }
	return !slices.ContainsFunc(reserved, isReserved) && !strings.ContainsAny(value, "/:(#")
}

func checkTuning(given attributes) error {
	for name, value := range given {
		if !isTuning(name, value) {
			return fmt.Errorf("a drill chooses %s itself", name)
		}
	}
	return nil
}

// Adopt takes the store, the locker and their tuning from the effective settings of a config, in
// the form that `baton check` prints. Attributes that are set already stay.
func (o *Options) Adopt(settings string) error {
	var store, locker attributes
	o.Pairing = Pairing{}
	for _, kind := range []string{KahaDB, JDBC, Replicated} {
		if found := settingsOf(settings, storeElements[kind]); found != nil {
			o.Store, store = kind, found
		}
	}
	if o.Store == "" || settingsOf(settings, "broker")["persistent"] == "false" {
		return errors.New("this broker stores nothing, so it cannot fail over without loss")
	}
	if store["sync"] == "async" {
		o.Store = Async
	}
	for kind, element := range lockerElements {
		if found := settingsOf(settings, element); found != nil {
			o.Locker, locker = kind, found
		}
	}
	const interval, defaultLease = "lockAcquireSleepInterval", "10000"
	timeout := map[string]string{Lease: cmp.Or(locker[interval], store[interval], defaultLease), ZooKeeper: locker["zkSessionTimeout"]}[o.Locker]
	if milliseconds, err := strconv.Atoi(timeout); err == nil {
		o.LockTimeout = time.Duration(milliseconds) * time.Millisecond
	}
	o.StoreAttributes, o.LockerAttributes = overlay(tuning(store), o.StoreAttributes), overlay(tuning(locker), o.LockerAttributes)
	return nil
}

func tuning(all attributes) attributes {
	kept := attributes{}
	for name, value := range all {
		if isTuning(name, value) {
			kept[name] = value
		}
	}
	return kept
}

// settingsOf returns the "name = value" lines that follow an element's own, or nil if it has none.
func settingsOf(settings, element string) (found attributes) {
	for line := range strings.Lines(settings) {
		name, value, isSetting := strings.Cut(strings.TrimSpace(line), " = ")
		switch {
		case found == nil && !isSetting && name == element:
			found = attributes{}
		case found != nil && isSetting:
			found[name] = value
		case found != nil:
			return found
		}
	}
	return found
}
