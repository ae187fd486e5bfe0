package signin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/textfile"
)

// Config configures sign-in through the gateway.
type Config struct {
	// ClientID is the gateway's client at the provider. Default: the API's own
	// for Entra, and the binding's for XSUAA and IAS.
	ClientID string `json:"client_id,omitempty"`
	// ClientSecret is that client's secret. It may hold {env.NAME} or {file.PATH}.
	ClientSecret string `json:"client_secret,omitempty"`
	// Resource is the resource indicator sent to an OIDC provider, or "off".
	// Default: the first audience, if it is a URI.
	Resource string `json:"resource,omitempty"`
	// RedirectURIs lists where clients may be sent a code, as presets and
	// patterns. Default: claude, vscode, cursor, chatgpt and loopback.
	RedirectURIs []string `json:"redirect_uris,omitempty"`
	// XSSecurity names an xs-security.json whose redirect URIs count as if they
	// were in RedirectURIs. If it is present but empty, the file in the working
	// directory is read, should there be one.
	XSSecurity *string `json:"xs_security,omitempty"`
	// Path is where the endpoints are served. Default: /oauth.
	Path string `json:"path,omitempty"`
	// Clients are registered here, by id, for applications that cannot register
	// themselves.
	Clients map[string]*Client `json:"clients,omitempty"`
	// NoMetadataDocuments refuses clients whose id is the URL of their metadata.
	// They then register instead. Default: they are accepted, but behind an
	// outbound proxy and without Publishers, clients are told to register.
	NoMetadataDocuments *bool `json:"no_metadata_documents,omitempty"`
	// Publishers are the only hosts whose metadata documents are accepted. These
	// are fetched through the outbound proxy, if there is one. Default: any host
	// on a public address, without a proxy.
	Publishers []string `json:"publishers,omitempty"`
}

// A Client is an application that the administrator registers.
type Client struct {
	// Name is shown on the consent page. Default: the client's id.
	Name string `json:"name,omitempty"`
	// Secret, if set, must be presented at the token endpoint.
	Secret string `json:"secret,omitempty"`
	// RedirectURIs are this client's own presets and patterns.
	RedirectURIs []string `json:"redirect_uris,omitempty"`
}

func (c *Config) allowList() (allowList, error) {
	fromFile, err := c.xsSecurityRedirects()
	if err != nil {
		return nil, fmt.Errorf("xs_security: %w", err)
	}
	entries := slices.Concat(c.RedirectURIs, fromFile)
	if len(entries) == 0 {
		entries = defaultPresets
	}
	return compileAllowList(entries)
}

func (c *Config) xsSecurityRedirects() ([]string, error) {
	if c.XSSecurity == nil {
		return nil, nil
	}
	path, err := secret.Resolve(*c.XSSecurity)
	if err != nil {
		return nil, err
	}
	optional := path == ""
	if optional {
		path = "xs-security.json"
	}
	text, err := textfile.Read(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file struct {
		OAuth struct {
			RedirectURIs []string `json:"redirect-uris"`
		} `json:"oauth2-configuration"`
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(file.OAuth.RedirectURIs) == 0 && !optional {
		return nil, fmt.Errorf("%s has no oauth2-configuration.redirect-uris", path)
	}
	return file.OAuth.RedirectURIs, nil
}

func (c *Config) registeredClients() (map[string]*client, error) {
	clients := make(map[string]*client, len(c.Clients))
	for id, configured := range c.Clients {
		if id == "" || configured == nil || len(configured.RedirectURIs) == 0 {
			return nil, fmt.Errorf("client %q needs an id and redirect_uris", id)
		}
		redirects, redirectsErr := compileAllowList(configured.RedirectURIs)
		value, secretErr := secret.New(configured.Secret)
		if err := errors.Join(redirectsErr, secretErr); err != nil {
			return nil, fmt.Errorf("client %s: %w", id, err)
		}
		clients[id] = &client{Name: cmp.Or(configured.Name, id), redirects: redirects, secret: value}
	}
	return clients, nil
}
