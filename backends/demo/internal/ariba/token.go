package ariba

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	tokenLifetime = 1440 * time.Second
	renewalWindow = 2 * time.Minute
)

// grant is the one live token of an application.
type grant struct {
	access, refresh string
	issued          time.Time
}

func (g grant) remaining(now time.Time) time.Duration { return g.issued.Add(tokenLifetime).Sub(now) }

func (g grant) admits(authorization string, now time.Time) bool {
	scheme, token, _ := strings.Cut(authorization, " ")
	return strings.EqualFold(scheme, "Bearer") && token == g.access && g.remaining(now) > 0
}

// token hands out the live token again until its last two minutes. Only then
// does it issue a new one, which ends the old.
func (s *Server) token(_ http.Header, r *http.Request) (any, *refusal) {
	id, secret, _ := r.BasicAuth()
	i := slices.IndexFunc(s.applications, func(app *application) bool { return app.ClientID == id && app.ClientSecret == secret })
	if i < 0 {
		return nil, oauthError(http.StatusUnauthorized, "invalid_client")
	}
	g, now := &s.applications[i].grant, time.Now()

	grantType := r.FormValue("grant_type")
	switch grantType {
	case "client_credentials", "openapi_2lo":
	case "refresh_token":
		if g.refresh == "" || r.FormValue("refresh_token") != g.refresh {
			return nil, oauthError(http.StatusBadRequest, "invalid_grant")
		}
	default:
		return nil, oauthError(http.StatusBadRequest, "unsupported_grant_type")
	}
	if g.remaining(now) <= renewalWindow {
		*g = grant{access: rand.Text(), refresh: rand.Text(), issued: now}
	}
	answer := map[string]any{
		"access_token": g.access, "refresh_token": g.refresh, "token_type": "bearer", "scope": nil,
		"expires_in": int(g.remaining(now).Seconds()),
	}
	if grantType == "refresh_token" {
		answer["timeUpdated"] = g.issued.UnixMilli()
	}
	return answer, nil
}

func oauthError(status int, code string) *refusal {
	return &refusal{status, map[string]string{"error": code}}
}
