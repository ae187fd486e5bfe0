package ariba

import (
	"errors"
	"strings"
	"time"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/glob"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/internal/suggest"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/mcp/seal"
)

const (
	ticketPurpose = "ariba.job.v1"
	ticketLife    = 7 * 24 * time.Hour
)

// A ticket entitles the caller who submitted a job to read it. Ariba itself
// gives any job of the realm to whoever knows its id.
type ticket struct {
	// text is the jobId that a model sees: Ariba's id, "~" and the sealed view.
	text     string
	id, view string
}

func (r *reports) issue(call *mcp.Call, id, view string) ticket {
	return ticket{id + "~" + r.sealer.Seal(ticketPurpose, ticketLife, []byte(view), id, call.API, call.Caller.ID()), id, view}
}

func (r *reports) redeem(call *mcp.Call, text string) (ticket, error) {
	id, sealed, _ := strings.Cut(text, "~")
	view, err := r.sealer.Open(ticketPurpose, sealed, id, call.API, call.Caller.ID())
	switch {
	case errors.Is(err, seal.ErrExpired):
		return ticket{}, mcp.Errorf(mcp.NotFound, "This job is too old to be read. Submit another.")
	case err != nil:
		return ticket{}, mcp.Errorf(mcp.NotFound, "You submitted no job %q. Give the whole jobId from %s.", suggest.Clip(id), submitTool)
	case !glob.MatchAny(r.views, string(view)):
		return ticket{}, mcp.Errorf(mcp.NotFound, "The view of this job is no longer exposed.")
	}
	return ticket{text, id, string(view)}, nil
}
