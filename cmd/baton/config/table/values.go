package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"baton/cmd/baton/config/spring"
)

// Value adds a setting of any type. Parse's error says what was expected, without quoting the text.
func Value[T any](t *Table, names, kind string, target *T, parse func(string) (T, error), format func(T) string, doc string) *Row {
	row := t.add(names, doc)
	row.kind = kind
	row.get = func() string { return format(*target) }
	row.set = func(text string) error {
		value, err := parse(text)
		if err == nil {
			*target = value
		}
		return err
	}
	return row
}

func sprint[T any](value T) string { return fmt.Sprint(value) }

// Text adds a setting that is any text.
func (t *Table) Text(names string, target *string, doc string) *Row {
	return Value(t, names, "text", target, func(text string) (string, error) { return text, nil }, sprint, doc)
}

// Path adds a setting that is a file or directory. As in Spring, it may be a file: URL.
func (t *Table) Path(names string, target *string, doc string) *Row {
	return Value(t, names, "path", target, func(text string) (string, error) { return spring.Path(text), nil }, sprint, doc)
}

// URI adds a setting whose query holds options. The target gets the part before the query.
func (t *Table) URI(names string, target *string, options func(*Table), doc string) *Row {
	row := t.Text(names, target, doc)
	row.kind, row.options = "URI", options
	return row
}

// List adds a setting that is a list of texts, separated by commas.
func (t *Table) List(names string, target *[]string, doc string) *Row {
	parse := func(text string) ([]string, error) { return SplitList(text), nil }
	return Value(t, names, "list", target, parse, func(list []string) string { return strings.Join(list, ",") }, doc)
}

// SplitList splits at commas, and drops spaces and empty entries.
func SplitList(text string) (list []string) {
	for entry := range strings.SplitSeq(text, ",") {
		if entry = strings.TrimSpace(entry); entry != "" {
			list = append(list, entry)
		}
	}
	return list
}

// OneOf adds a setting that is one of some words. The target gets the word as it is spelled here.
func (t *Table) OneOf(names string, target *string, words []string, doc string) *Row {
	return Value(t, names, strings.Join(words, ", "), target, func(text string) (string, error) {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
		if i < 0 {
			return "", errors.New("expected one of " + strings.Join(words, ", "))
		}
		return words[i], nil
	}, sprint, doc)
}

// Bool adds a setting that is true or false.
func (t *Table) Bool(names string, target *bool, doc string) *Row {
	return Value(t, names, "boolean", target, parseBool, sprint, doc)
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("expected true or false")
}

// Int adds a setting that is a whole number, from least up to the largest that Java's int holds.
func (t *Table) Int(names string, target *int, least int, doc string) *Row {
	return t.Range(names, target, least, math.MaxInt32, doc)
}

// Range adds a setting that is a whole number within bounds.
func (t *Table) Range(names string, target *int, least, most int, doc string) *Row {
	return Value(t, names, "number", target, func(text string) (int, error) {
		number, err := strconv.Atoi(text)
		if err != nil || number < least || number > most {
			return 0, fmt.Errorf("expected a whole number from %d to %d", least, most)
		}
		return number, nil
	}, sprint, doc)
}

// Float adds a setting that is a number with or without a fraction, and not negative.
func (t *Table) Float(names string, target *float64, doc string) *Row {
	return Value(t, names, "number", target, func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || number < 0 || math.IsNaN(number) || math.IsInf(number, 0) {
			return 0, errors.New("expected a number such as 2 or 1.5")
		}
		return number, nil
	}, sprint, doc)
}

// Millis adds a setting that is a time. ActiveMQ turns things off with -1 or 0, and both give 0.
func (t *Table) Millis(names string, target *time.Duration, doc string) *Row {
	return Value(t, names, "ms", target, parseMillis, func(d time.Duration) string { return sprint(d.Milliseconds()) }, doc)
}

// longest is what users get who write Long.MAX_VALUE for "never". It can be added to any time.
const longest = 100 * 365 * 24 * time.Hour

func parseMillis(text string) (time.Duration, error) {
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Duration(min(max(millis, 0), longest.Milliseconds())) * time.Millisecond, nil
	}
	if duration, err := time.ParseDuration(text); err == nil && duration >= 0 {
		return min(duration, longest), nil
	}
	return 0, errors.New("expected a whole number of milliseconds, or a time such as 4s")
}

// Size adds a setting that is a number of bytes, with ActiveMQ's units.
func (t *Table) Size(names string, target *int64, doc string) *Row {
	return Value(t, names, "size", target, parseSize, FormatSize, doc)
}

var unitShifts = map[string]int{"": 0, "b": 0, "k": 10, "kb": 10, "m": 20, "mb": 20, "g": 30, "gb": 30}

func parseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789")
	number, err := strconv.ParseInt(text[:len(text)-len(unit)], 10, 64)
	shift, known := unitShifts[strings.ToLower(strings.TrimSpace(unit))]
	if err != nil || !known || number > math.MaxInt64>>shift {
		return 0, errors.New("expected a whole number with no unit or with b, kb, mb or gb, such as 512 mb")
	}
	return number << shift, nil
}

// FormatSize writes a number of bytes exactly, in the largest unit that allows it.
func FormatSize(bytes int64) string {
	for _, unit := range []string{"gb", "mb", "kb"} {
		if shift := unitShifts[unit]; bytes > 0 && bytes%(1<<shift) == 0 {
			return fmt.Sprintf("%d %s", bytes>>shift, unit)
		}
	}
	return sprint(bytes)
}
