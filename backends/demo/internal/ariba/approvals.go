package ariba

import (
	"encoding/json"
	"fmt"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/sample"
)

// Approvers are the users who have requisitions to approve.
var Approvers = []string{"alice", "bob", "carol"}

// The states of a requisition.
const (
	submitted = "Submitted"
	approved  = "Approved"
	denied    = "Denied"
)

// Summary is a requisition as a list shows it.
type Summary struct {
	ID        string    `json:"approvableId"`
	Title     string    `json:"title"`
	Requester string    `json:"requester"`
	Submitted time.Time `json:"submitDate"`
	Total     Money     `json:"totalCost"`
}

// Requisition is a request to buy catalog items, which one user must approve.
type Requisition struct {
	Summary
	State      string     `json:"state"`
	Approver   string     `json:"approver"`
	CostCenter string     `json:"costCenter"`
	LineItems  []LineItem `json:"lineItems"`
	Comment    string     `json:"comment,omitempty"`
}

// LineItem is one line of a requisition.
type LineItem struct {
	ItemID       string `json:"itemId"`
	Description  string `json:"description"`
	SupplierName string `json:"supplierName"`
	Quantity     int    `json:"quantity"`
	Amount       Money  `json:"amount"`
}

// Requisitions returns a copy of every requisition.
func (s *Server) Requisitions() []Requisition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requisitions)
}

// asUser takes the acting user from the query. Like Ariba, it asks for no proof.
func asUser(serve func(user string, h http.Header, r *http.Request) (any, *refusal)) endpoint {
	return func(h http.Header, r *http.Request) (any, *refusal) {
		user, adapter := r.URL.Query().Get("user"), r.URL.Query().Get("passwordAdapter")
		if !slices.Contains(Approvers, user) || adapter != PasswordAdapter {
			return nil, refuse(http.StatusBadRequest, "No user %q exists for passwordAdapter %q", user, adapter)
		}
		return serve(user, h, r)
	}
}

func (s *Server) listPending(user string, h http.Header, r *http.Request) (any, *refusal) {
	query := r.URL.Query()
	offset, refused := integer(query, "offset", 0, 0, math.MaxInt32)
	if refused != nil {
		return nil, refused
	}
	limit, refused := integer(query, "limit", 10, 1, 100)
	if refused != nil {
		return nil, refused
	}
	var pending []Summary
	for _, requisition := range s.requisitions {
		if requisition.Approver == user && requisition.State == submitted {
			pending = append(pending, requisition.Summary)
		}
	}
	if query.Get("needTotal") == "true" {
		h.Set("X-Total-Count", strconv.Itoa(len(pending)))
	}
	return page(pending, offset, limit), nil
}

func (s *Server) getRequisition(user string, _ http.Header, r *http.Request) (any, *refusal) {
	return s.find(user, r.PathValue("approvableId"))
}

func (s *Server) find(user, id string) (*Requisition, *refusal) {
	i := slices.IndexFunc(s.requisitions, func(r Requisition) bool { return r.ID == id })
	if i < 0 {
		return nil, refuse(http.StatusNotFound, "No requisition %s exists", id)
	}
	if s.requisitions[i].Approver != user {
		return nil, refuse(http.StatusForbidden, "User %s is not in the approval flow of %s", user, id)
	}
	return &s.requisitions[i], nil
}

func (s *Server) decide(user string, _ http.Header, r *http.Request) (any, *refusal) {
	requisition, refused := s.find(user, r.PathValue("approvableId"))
	if refused != nil {
		return nil, refused
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return nil, refuse(http.StatusUnsupportedMediaType, "The body must be application/json")
	}
	var decision struct{ State, Comment string }
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&decision); {
	case err != nil:
		return nil, refuse(http.StatusBadRequest, "The body is invalid: %v", err)
	case decision.State != approved && decision.State != denied:
		return nil, refuse(http.StatusBadRequest, "The state must be %s or %s", approved, denied)
	case decision.State == denied && decision.Comment == "":
		return nil, refuse(http.StatusBadRequest, "A denial needs a comment")
	case requisition.State != submitted:
		return nil, refuse(http.StatusConflict, "Requisition %s is already %s", requisition.ID, requisition.State)
	}
	requisition.State, requisition.Comment = decision.State, decision.Comment
	return requisition, nil
}

func generateRequisitions(items []item) []Requisition {
	const count = 120
	r := sample.New(5)
	requisitions := make([]Requisition, count)
	for i := range requisitions {
		var lines []LineItem
		total := decimal.Zero
		for range r.Between(1, 3) {
			it, quantity := sample.Pick(r, items...), r.Between(1, 8)
			amount := it.price.Mul(decimal.NewFromInt(int64(quantity)))
			lines, total = append(lines, LineItem{it.ID, it.Description, it.SupplierName, quantity, euros(amount)}), total.Add(amount)
		}
		state := submitted
		if i < count*2/3 {
			state = sample.Pick(r, approved, approved, approved, approved, denied)
		}
		requisitions[i] = Requisition{
			ID:        fmt.Sprintf("PR%d", 7001+i),
			Title:     sample.Pick(r, "New starters", "Replacements", "Office move", "Project kick-off") + " in " + sample.Pick(r, "Sales", "Service", "Assembly", "Finance"),
			Requester: sample.Pick(r, "Dana Whitfield", "Emre Aydın", "Farah Haddad", "Gustav Lindqvist", "Hana Sato"),
			Submitted: r.OfficeHours(sample.Day(3*count+i, 4*count)),
			Total:     euros(total),
			State:     state, Approver: Approvers[i%len(Approvers)], CostCenter: "1010" + sample.Pick(r, "1101", "1301", "1601"), LineItems: lines,
		}
	}
	return requisitions
}
