package transport

import (
	"strconv"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
)

// OptionNames lists the options that UnmarshalOption knows.
var OptionNames = []string{"tls", "proxy"}

// UnmarshalOption reads the option at d's token, if it is one of these:
//
//	proxy URL|off
//	tls {
//		ca                 FILE…
//		client_certificate FILE [KEY_FILE]
//		client_pkcs12      FILE PASSWORD
//		verify             true|false
//	}
func (o *Options) UnmarshalOption(d *caddyfile.Dispenser) (known bool, err error) {
	switch d.Val() {
	case "proxy":
		return true, secret.Args(d, "proxy URL|off", &o.Proxy)
	case "tls":
		if o.TLS == nil {
			o.TLS = new(TLS)
		}
		return true, o.TLS.unmarshal(d)
	}
	return false, nil
}

func (t *TLS) unmarshal(d *caddyfile.Dispenser) error {
	if d.NextArg() {
		return d.Err("expected: tls { ca FILE… }")
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		var err error
		switch d.Val() {
		case "ca":
			var files []string
			err = caddyconf.List(d, "ca FILE…", &files)
			for _, file := range files {
				t.CA = append(t.CA, caddyconf.Path(d, file))
			}
		case "client_certificate":
			t.Client, err = UnmarshalPEM(d)
		case "client_pkcs12":
			t.Client = new(KeyPair)
			err = secret.Args(d, "client_pkcs12 FILE PASSWORD", &t.Client.Certificate, &t.Client.Password)
			t.Client.Certificate = caddyconf.Path(d, t.Client.Certificate)
		case "verify":
			var text string
			d.AllArgs(&text)
			verify, parseErr := strconv.ParseBool(text)
			if t.SkipVerify = !verify; parseErr != nil || d.NextArg() {
				err = d.Err("expected: verify true|false")
			}
		default:
			err = caddyconf.Unknown(d, "ca", "client_certificate", "client_pkcs12", "verify")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// UnmarshalPEM reads "OPTION FILE [KEY_FILE]", where d is at OPTION.
func UnmarshalPEM(d *caddyfile.Dispenser) (*KeyPair, error) {
	option := d.Val()
	files := append(d.RemainingArgs(), "")
	if len(files) < 2 || len(files) > 3 {
		return nil, d.Errf("expected: %s FILE [KEY_FILE]", option)
	}
	return &KeyPair{Certificate: caddyconf.Path(d, files[0]), Key: caddyconf.Path(d, files[1])}, nil
}
