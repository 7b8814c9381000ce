package table

import (
	"strings"

	"baton/cmd/baton/config/report"
)

func suggest(mistyped string, known []string) string {
	if nearest := report.Nearest(mistyped, known); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "remove it, or see docs/configuration.md for what may stand here"
}

// advise is suggest for a name that may be right but misplaced, where "remove it" would be bad advice.
func (r *Reader) advise(name string, known []string, parent string, rows []*Row) string {
	if r.places[parent] == nil {
		if r.places == nil {
			r.places = map[string]map[string]string{}
		}
		r.places[parent] = placesBelow(rows)
	}
	if place := r.places[parent][strings.ToLower(name)]; place != "" {
		return "put it inside " + place
	}
	return suggest(name, known)
}

// placesBelow maps each name that may stand below the rows to the shortest run of tags that leads there.
func placesBelow(rows []*Row) map[string]string {
	type step struct {
		rows []*Row
		tags string
	}
	places, described := map[string]string{}, map[string]bool{}
	note := func(names []string, tags string) {
		for _, name := range names {
			if name = strings.ToLower(name); places[name] == "" {
				places[name] = tags
			}
		}
	}
	for steps := []step{{rows, ""}}; len(steps) > 0; steps = steps[1:] {
		for _, row := range steps[0].rows {
			tags := steps[0].tags
			if note(row.names, tags); len(row.names) > 0 {
				tags += "<" + row.names[0] + ">"
			}
			for _, choice := range row.choices {
				if note(choice.names, tags); choice.describe != nil && !described[choice.names[0]] {
					described[choice.names[0]] = true
					inner := &Table{name: choice.names[0]}
					choice.describe(inner)
					steps = append(steps, step{inner.rows, tags + "<" + inner.name + ">"})
				}
			}
		}
	}
	return places
}
