//go:build bench

package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/tests/harness"
)

// A chart shows each gateway's CPU against reverse_proxy's, on a log scale.
type chart struct {
	marks strings.Builder
	rows  int
}

const chartTop, chartRow = 56, 46

// chartX returns where a ratio from 0.1 to 200 stands.
func chartX(ratio float64) int { return 250 + int(150*math.Log10(ratio/0.1)) }

// compare measures reverse_proxy, ours and another gateway, and draws the last two.
func (c *chart) compare(b *testing.B, work string, proxy, ours, other *runner) {
	compare(b, work, manyTurns, proxy, ours, other)
	y := chartTop + c.rows*chartRow
	c.rows++
	fmt.Fprintf(&c.marks, `<text x="238" y="%d" text-anchor="end">%s</text>`+"\n", y+20, strings.ReplaceAll(work, "`", ""))
	for i, r := range []*runner{ours, other} {
		x, y := chartX(r.ratio), y+8+16*i
		fmt.Fprintf(&c.marks, `<path d="M250 %dH%d" stroke="#d0d7de"/><circle cx="%d" cy="%d" r="5" fill="%s"/><text x="%d" y="%d">%.1f× %s</text>`+"\n",
			y, x, x, y, []string{"#0969da", "#8c959f"}[i], x+10, y+4, r.ratio, r.name)
	}
}

// save writes the chart to $CHART, if that is set.
func (c *chart) save(b *testing.B) {
	path := os.Getenv("CHART")
	if path == "" {
		return
	}
	bottom := chartTop + c.rows*chartRow
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 %d" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n"+
		`<rect width="100%%" height="100%%" fill="#fff"/><text x="16" y="28" font-size="16" font-weight="bold">CPU for one call, against a plain reverse_proxy hop (log scale)</text>`+"\n", bottom+30)
	for _, ratio := range []float64{0.1, 1, 10, 100} {
		fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="#eaeef2"/><text x="%d" y="%d" text-anchor="middle" fill="#59636e">%g×</text>`+"\n",
			chartX(ratio), chartTop-8, bottom, chartX(ratio), bottom+18, ratio)
	}
	harness.WriteFile(b, filepath.Dir(path), filepath.Base(path), svg.String()+c.marks.String()+"</svg>\n")
}
