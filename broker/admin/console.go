package admin

import (
	"embed"
	"net/http"
)

//go:embed console/*.html console/*.css console/*.js console/*.svg
var console embed.FS

func routeConsole(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, console, "console/index.html") })
	mux.Handle("GET /console/{file}", http.FileServerFS(console))
	// Operators have bookmarks of ActiveMQ's console.
	mux.Handle("GET /admin/{$}", http.RedirectHandler("/", http.StatusFound))
}
