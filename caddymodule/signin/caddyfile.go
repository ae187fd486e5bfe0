package signin

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/caddyconf"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/secret"
)

// UnmarshalBlock reads the option at d's token:
//
//	signin {
//		client_id          ID
//		client_secret      SECRET
//		resource           URI|off
//		redirect_uris      PRESET|PATTERN…
//		xs_security        [FILE]
//		path               PATH
//		metadata_documents on|off
//		publishers         HOST…
//		client ID {
//			name          TEXT
//			secret        SECRET
//			redirect_uris PRESET|PATTERN…
//		}
//	}
func (c *Config) UnmarshalBlock(d *caddyfile.Dispenser) error {
	if d.NextArg() {
		return d.Err("expected: signin { … }")
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		var err error
		switch d.Val() {
		case "client_id":
			err = secret.Args(d, "client_id ID", &c.ClientID)
		case "client_secret":
			err = secret.Args(d, "client_secret SECRET", &c.ClientSecret)
		case "resource":
			err = secret.Args(d, "resource URI|off", &c.Resource)
		case "redirect_uris":
			err = unmarshalRedirects(d, &c.RedirectURIs)
		case "xs_security":
			c.XSSecurity = new(string)
			if d.CountRemainingArgs() > 0 {
				err = caddyconf.Args(d, "xs_security [FILE]", c.XSSecurity)
				*c.XSSecurity = caddyconf.Path(d, *c.XSSecurity)
			}
		case "path":
			err = caddyconf.Args(d, "path PATH", &c.Path)
		case "metadata_documents":
			var state string
			if !d.AllArgs(&state) || state != "on" && state != "off" {
				err = d.Err("expected: metadata_documents on|off")
			}
			c.NoMetadataDocuments = new(state == "off")
		case "publishers":
			err = checkedList(d, "publishers HOST…", &c.Publishers, checkPublishers)
		case "client":
			err = c.unmarshalClient(d)
		default:
			err = caddyconf.Unknown(d, "client_id", "client_secret", "resource", "redirect_uris", "xs_security", "path", "metadata_documents", "publishers", "client")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) unmarshalClient(d *caddyfile.Dispenser) error {
	var id string
	if err := caddyconf.Args(d, "client ID { … }", &id); err != nil {
		return err
	}
	if c.Clients[id] != nil {
		return d.Errf("client %q is declared twice", id)
	}
	if c.Clients == nil {
		c.Clients = map[string]*Client{}
	}
	client := new(Client)
	c.Clients[id] = client
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		var err error
		switch d.Val() {
		case "name":
			err = caddyconf.Args(d, "name TEXT", &client.Name)
		case "secret":
			err = secret.Args(d, "secret SECRET", &client.Secret)
		case "redirect_uris":
			err = unmarshalRedirects(d, &client.RedirectURIs)
		default:
			err = caddyconf.Unknown(d, "name", "secret", "redirect_uris")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func unmarshalRedirects(d *caddyfile.Dispenser, list *[]string) error {
	return checkedList(d, "redirect_uris PRESET|PATTERN…", list, func(entries []string) error {
		_, err := compileAllowList(entries)
		return err
	})
}

// checkedList checks a list as it is read, so that an error has its line.
func checkedList(d *caddyfile.Dispenser, usage string, list *[]string, check func([]string) error) error {
	if err := caddyconf.List(d, usage, list); err != nil {
		return err
	}
	if err := check(*list); err != nil {
		return d.WrapErr(err)
	}
	return nil
}
