package main

import (
	"html/template"
	"os"
)

// bar is one row of the chart: Baton beside the best peer of equal durability.
type bar struct {
	Label, Peer   string
	Ours, Theirs  float64
	LowerIsBetter bool
}

// Lead is how many times better Baton is.
func (b bar) Lead() float64 {
	if b.LowerIsBetter {
		return b.Theirs / b.Ours
	}
	return b.Ours / b.Theirs
}

// Width draws a figure to the scale of its own row.
func (b bar) Width(figure float64) int { return max(int(figure/max(b.Ours, b.Theirs)*480), 1) }

// bestPeer returns a bar with no Peer if none has a figure.
func (b *bench) bestPeer(r row, figures []samples) bar {
	best := bar{Theirs: missing}
	for i, who := range b.brokers[1:] {
		next := bar{r.label, who.name, figures[0].median(), figures[1+i].median(), r.goal.atMost}
		if !who.confirmsEarly && next.Lead() > 0 && (best.Peer == "" || next.Lead() < best.Lead()) {
			best = next
		}
	}
	return best
}

var chart = template.Must(template.New("").Funcs(template.FuncMap{"number": number, "top": func(row int) int { return 24 + 58*row }}).Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{{top (len .)}}" font-family="sans-serif" font-size="12" fill="#1f2933">
<title>Baton beside the best peer of equal durability</title>
<rect width="100%" height="100%" fill="#fff"/>
{{range $row, $_ := .}}<g transform="translate(16 {{top $row}})">
<text font-weight="bold">{{.Label}}</text><text x="688" y="27" text-anchor="end" font-size="18">{{number .Lead}}×</text>
<rect y="7" height="13" width="{{.Width .Ours}}" fill="#0b7285"/><text x="{{.Width .Ours}}" dx="6" y="18">Baton: {{number .Ours}}</text>
<rect y="22" height="13" width="{{.Width .Theirs}}" fill="#adb5bd"/><text x="{{.Width .Theirs}}" dx="6" y="33">{{.Peer}}: {{number .Theirs}}</text>
</g>
{{end}}</svg>
`))

func (b *bench) drawChart() error {
	if b.Chart == "" {
		return nil
	}
	file, err := os.Create(b.Chart)
	if err != nil {
		return err
	}
	defer file.Close()
	return chart.Execute(file, b.bars)
}
