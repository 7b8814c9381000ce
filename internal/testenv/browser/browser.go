// Package browser starts a headless Chromium that can reach only loopback.
package browser

import (
	"context"

	"github.com/chromedp/chromedp"
)

// Start returns the context of the browser's first tab, and a function that ends the browser.
// chromedp turns the sandbox off only for root, as whom Chromium does not start with it.
func Start() (tab context.Context, stop func(), err error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium-headless-shell"), chromedp.DisableGPU, chromedp.WindowSize(1440, 1000),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	allocator, free := chromedp.NewExecAllocator(context.Background(), options...)
	tab, _ = chromedp.NewContext(allocator)
	stop = func() {
		_ = chromedp.Cancel(tab) // It lets the browser end by itself; failing that, free kills it.
		free()
	}
	if err := chromedp.Do(tab); err != nil {
		stop()
		return nil, nil, err
	}
	return tab, stop, nil
}
