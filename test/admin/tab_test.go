package admin_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"baton/internal/testenv"
	"baton/internal/testenv/browser"
)

var stopBrowser = func() {}

var sharedBrowser = sync.OnceValues(func() (context.Context, error) {
	first, stop, err := browser.Start()
	if err == nil {
		stopBrowser = stop
	}
	return first, err
})

func TestMain(m *testing.M) {
	code := m.Run()
	stopBrowser()
	os.Exit(code)
}

// tab is a window of Chromium, worked by mouse and keyboard as a person would.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab fails the test if a page throws an exception.
func newTab(t *testing.T) *tab {
	first, err := sharedBrowser()
	must(t, err)
	ctx, closeTab := chromedp.NewContext(first, chromedp.WithNewWindow(true))
	must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1440, 900)))
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() {
				t.Errorf("the page threw: %s", message.Text)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watching.Wait()
	})
	return &tab{t, ctx}
}

// console opens the node's console at a page, such as "queues".
func (n *node) console(page string) *tab {
	b := newTab(n.t)
	address := url.URL{Scheme: "http", Host: n.Admin, Path: "/"}
	if n.api.User != "" {
		address.User = url.UserPassword(n.api.User, n.api.Password)
	}
	b.do(chromedp.Navigate(address.String() + "#" + page))
	return b
}

func pageOf(destination string) string { return "destination?name=" + url.QueryEscape(destination) }

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// await returns the value of a script once it has one that is not false or null.
func await[T any](b *tab, format string, args ...any) T {
	b.t.Helper()
	script := fmt.Sprintf(format, args...)
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	for {
		values, err := chromedp.Run(ctx, chromedp.Evaluate[[]T]("["+script+"].filter(Boolean)"))
		if len(values) > 0 {
			return values[0]
		}
		if ctx.Err() != nil {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("gave up waiting for %s (%v) on this page:\n%s", script, err, text)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// finding is a script for the first element that a CSS selector picks and whose text has some words.
const finding = `[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))`

func (b *tab) sees(selector, words string) *tab {
	b.t.Helper()
	await[bool](b, "!!"+finding, selector, words)
	return b
}

func (b *tab) lacks(selector, words string) *tab {
	b.t.Helper()
	await[bool](b, "!"+finding, selector, words)
	return b
}

func (b *tab) clickOn(element string) *tab {
	b.t.Helper()
	at := await[[2]float64](b, `((e) => {
		if (!e || e.disabled) return null;
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`, element)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
	return b
}

func (b *tab) click(selector, words string) *tab {
	b.t.Helper()
	return b.clickOn(fmt.Sprintf(finding, selector, words))
}

// clickInRow clicks on something in the table row that has some words.
func (b *tab) clickInRow(words, selector string) *tab {
	b.t.Helper()
	return b.clickOn(fmt.Sprintf(finding+"?.querySelector(%q)", "tbody tr", words, selector))
}

func (b *tab) press(keys string) *tab {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
	return b
}

func (b *tab) fill(selector, text string) *tab {
	b.t.Helper()
	return b.click(selector, "").typeOver(text)
}

// typeOver replaces what the focused field holds.
func (b *tab) typeOver(text string) *tab {
	b.t.Helper()
	await[bool](b, "!document.activeElement.select()")
	return b.press(text)
}

// confirm accepts the open dialog, and waits to be told the outcome.
func (b *tab) confirm(outcome string) *tab {
	b.t.Helper()
	// A toast fades, perhaps before a busy machine has looked.
	await[bool](b, `!new MutationObserver(() => { window.told += toasts.textContent }).observe(toasts, {childList: true}) && !(window.told = "")`)
	b.click("dialog [type=submit]", "").lacks("dialog", "")
	await[bool](b, "window.told.includes(%q)", outcome)
	return b
}
