package bearer

import "github.com/caddyserver/caddy/v2"

func init() {
	caddy.RegisterModule(new(OIDC))
	caddy.RegisterModule(new(Entra))
	caddy.RegisterModule(new(XSUAA))
	caddy.RegisterModule(new(IAS))
	caddy.RegisterModule(new(None))
}

func moduleInfo[T any, M interface {
	*T
	caddy.Module
	Provider
}](name caddy.ModuleID) caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.mcp.auth." + name, New: func() caddy.Module { return M(new(T)) }}
}

// CaddyModule implements [caddy.Module].
func (*OIDC) CaddyModule() caddy.ModuleInfo { return moduleInfo[OIDC]("oidc") }

// CaddyModule implements [caddy.Module].
func (*Entra) CaddyModule() caddy.ModuleInfo { return moduleInfo[Entra]("entra") }

// CaddyModule implements [caddy.Module].
func (*XSUAA) CaddyModule() caddy.ModuleInfo { return moduleInfo[XSUAA]("xsuaa") }

// CaddyModule implements [caddy.Module].
func (*IAS) CaddyModule() caddy.ModuleInfo { return moduleInfo[IAS]("ias") }

// CaddyModule implements [caddy.Module].
func (*None) CaddyModule() caddy.ModuleInfo { return moduleInfo[None]("none") }

var (
	_ caddy.Provisioner  = (*OIDC)(nil)
	_ caddy.Provisioner  = (*Entra)(nil)
	_ caddy.Provisioner  = (*XSUAA)(nil)
	_ caddy.Provisioner  = (*IAS)(nil)
	_ caddy.CleanerUpper = (*Block)(nil)
)
