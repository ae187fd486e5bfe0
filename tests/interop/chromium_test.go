//go:build interop

package interop

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"
)

// startChromium returns a tab of a headless browser that reaches only loopback,
// whatever a counterpart's page refers to.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	allocator, stop := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.NoSandbox, chromedp.WSURLReadTimeout(startTimeout),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab, chromedp.EmulateViewport(640, 600)); err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	return tab
}
