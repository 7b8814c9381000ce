package connector

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/publicsuffix"
)

// isTrustedOrigin reports whether a WebSocket request may act with no more than its place in the
// network. A browser lets any page connect to any address that the user can reach, so without this
// check a stranger's page could read the queues of a broker that has no logins.
//
// Trusted are clients that are not browsers, pages from the user's own machine, pages from the same
// site as the broker on any port, and the listed origins.
func isTrustedOrigin(request *http.Request, allowed []string) bool {
	origin := strings.ToLower(request.Header.Get("Origin"))
	if origin == "" {
		return true
	}
	page, err := url.Parse(origin)
	if err != nil {
		return false
	}
	for _, pattern := range allowed {
		for _, name := range []string{origin, page.Host, page.Hostname()} {
			if matched, _ := path.Match(strings.ToLower(strings.TrimSuffix(pattern, "/")), name); matched {
				return true
			}
		}
	}
	if isLoopback(page.Hostname()) {
		return true
	}
	// A page cannot set these headers, so they come from a proxy.
	forwardedHost := request.Header.Get("X-Forwarded-Host")
	proxied := cmp.Or(forwardedHost, request.Header.Get("X-Forwarded-For"),
		request.Header.Get("X-Real-Ip"), request.Header.Get("Forwarded")) != ""
	if !proxied && isLoopback(hostOf(request.RemoteAddr)) {
		return false // a site has pointed its own name at the user's machine
	}
	return page.Hostname() != "" && siteOf(page.Hostname()) == siteOf(hostOf(cmp.Or(forwardedHost, request.Host)))
}

func hostOf(address string) string { return (&url.URL{Host: strings.ToLower(address)}).Hostname() }

func isLoopback(host string) bool {
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}

// siteOf returns the registered domain of a host, such as example.co.uk, or else the host itself.
func siteOf(host string) string {
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil && net.ParseIP(host) == nil {
		return site
	}
	return host
}
