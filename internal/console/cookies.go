package console

import (
	"net/http"
	"net/url"
	"time"
)

const (
	languageCookie = "language"
	themeCookie    = "theme"
	noticeCookie   = "notice"
	sessionCookie  = "session"

	preferenceLife = 365 * 24 * time.Hour
)

// cookieName keeps brokers on one host apart, as browsers do not.
func cookieName(r *http.Request, name string) string {
	return "apogee" + (&url.URL{Host: r.Host}).Port() + "-" + name
}

func cookie(r *http.Request, name string) string {
	c, err := r.Cookie(cookieName(r, name))
	if err != nil {
		return ""
	}
	return c.Value
}

// setCookie deletes it if the life is negative. It is Lax, so that a shared link finds its visitor signed in.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName(v.r, name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// takeNotice shows only our own words, whoever has set the cookie.
func (v *visit) takeNotice() string {
	text, _ := url.QueryUnescape(cookie(v.r, noticeCookie))
	if _, ours := chinese.translations()[text]; !ours {
		return ""
	}
	v.setCookie(noticeCookie, "", -time.Second)
	return v.Language.tell(phrase{english: text})
}

// Theme is light, dark, or auto for the system's.
func (v *visit) Theme() string {
	if theme := cookie(v.r, themeCookie); theme == "light" || theme == "dark" {
		return theme
	}
	return "auto"
}

func setPreferences(v *visit) error {
	for _, name := range []string{languageCookie, themeCookie} {
		if value := v.field(name); value != "" {
			v.setCookie(name, url.QueryEscape(value), preferenceLife)
		}
	}
	return v.redirect(local(v.field("back")))
}
