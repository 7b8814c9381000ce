package message

import (
	"math"
	"strings"
)

// Covers reports whether the pattern d matches every name that the pattern other does. Matches
// alone would take a > for one segment.
func (d Destination) Covers(other Destination) bool {
	return d.Matches(other) && other.openFrom() >= d.openFrom()
}

// openFrom returns the number of segments before the >, or more than any name has if there is none.
func (d Destination) openFrom() (count int) {
	for segment := range strings.SplitSeq(d.Name, ".") {
		if segment == ">" {
			return count
		}
		count++
	}
	return math.MaxInt
}

// Meets is Matches, with each * of other standing for whatever d has in its place. So a.b meets a.*,
// though not a.>, which is how ActiveMQ compares one pattern with another.
func (d Destination) Meets(other Destination) bool {
	segments, own := strings.Split(other.Name, "."), strings.Split(d.Name, ".")
	for i := range min(len(segments), len(own)) {
		if segments[i] == "*" {
			segments[i] = own[i]
		}
	}
	return d.Matches(Destination{other.Kind, strings.Join(segments, ".")})
}
