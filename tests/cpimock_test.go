package tests

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A cpiTenant is a mock of Cloud Integration's OData API. Like the real one it
// wants an OAuth token, answers in Atom unless asked for JSON, ties CSRF tokens
// to a cookie, updates by PUT, and has no list of all flows.
//
// Its one flow fails to start while the parameter "Receiver Host" is wrong.
type cpiTenant struct {
	url string

	mu sync.Mutex
	// flows holds each flow's zip file.
	flows map[string][]byte
	// host is the parameter as designed, and deployed as last deployed.
	host, deployed string
	// polls counts the reads of the deployment's status.
	polls, writes int
}

const (
	failedGUID  = "AGZx-4c_f0Qe9"
	failureText = "java.net.UnknownHostException: erp.exampel.com\n\tat Receiver.send"
	rightHost   = "erp.example.com"
	taskID      = "0c7e9a52-3d1b-4f68-8a20-5b6c7d8e9f10"
	flowPath    = "IntegrationDesigntimeArtifacts(Id='Orders',Version='active')"
)

// failedPayload is 200 KB of XML that is awkward to carry in JSON.
var failedPayload = "\ufeff<Orders>" + strings.Repeat("<Order note=\"größer \\ 東京\"/>\r\n", 6000) + "</Orders>"

func newCPITenant(t *testing.T) *cpiTenant {
	zip := []byte("PK\x03\x04")
	for i := range 100_000 {
		zip = append(zip, byte(i*i>>3))
	}
	m := &cpiTenant{flows: map[string][]byte{"Orders": zip}, host: "erp.exampel.com"}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// env returns the variables that lead CPI_DESTINATION to the tenant.
func (m *cpiTenant) env() []string {
	return []string{
		"CPI_DESTINATION_BASE_URL=" + m.url, "CPI_DESTINATION_TOKEN_URL=" + m.url + "/oauth/token",
		"CPI_DESTINATION_CLIENT_ID=client", "CPI_DESTINATION_CLIENT_SECRET=secret",
	}
}

func (m *cpiTenant) writeCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.writes
}

type cpiEntity = map[string]any

func (m *cpiTenant) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	path, inAPI := strings.CutPrefix(r.URL.Path, "/api/v1/")
	session, _ := r.Cookie("JSESSIONID")
	id, secret, _ := r.BasicAuth()
	switch {
	case r.URL.Path == "/oauth/token" && (id+":"+secret == "client:secret" || r.FormValue("client_secret") == "secret"):
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"access_token":"granted","token_type":"bearer","expires_in":3600}`)
	case !inAPI || r.Header.Get("Authorization") != "Bearer granted":
		w.WriteHeader(http.StatusUnauthorized)
	case path == "" && strings.EqualFold(r.Header.Get("X-Csrf-Token"), "fetch"):
		w.Header().Set("X-Csrf-Token", "csrf")
		w.Header().Set("Set-Cookie", "JSESSIONID=1; Path=/")
	case r.Method == http.MethodGet:
		m.read(w, r, path)
	case r.Header.Get("X-Csrf-Token") != "csrf" || session == nil:
		w.Header().Set("X-Csrf-Token", "Required")
		w.WriteHeader(http.StatusForbidden)
	default:
		m.writes++
		m.write(w, r, path)
	}
}

var flowContent = regexp.MustCompile(`^IntegrationDesigntimeArtifacts\(Id='(\w+)',Version='active'\)/\$value$`)

func (m *cpiTenant) read(w http.ResponseWriter, r *http.Request, path string) {
	media := func(contentType, body string) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
	list := func(rows ...cpiEntity) {
		filter := r.URL.Query().Get("$filter")
		property, value, _ := strings.Cut(filter, " eq ")
		answerCPI(w, r, http.StatusOK, cpiEntity{"results": slices.DeleteFunc(rows, func(row cpiEntity) bool {
			return filter != "" && fmt.Sprintf("'%s'", row[property]) != value
		})})
	}
	if match := flowContent.FindStringSubmatch(path); match != nil && m.flows[match[1]] != nil {
		media("application/zip", string(m.flows[match[1]]))
		return
	}
	switch path {
	case "MessageProcessingLogs":
		list(cpiEntity{"MessageGuid": "AGZx-fine", "Status": "COMPLETED"}, cpiEntity{
			"MessageGuid": failedGUID, "Status": "FAILED", "LogEnd": "/Date(1767225600000)/", "IntegrationArtifact": cpiEntity{"Id": "Orders"},
			"Attachments": cpiEntity{"__deferred": cpiEntity{"uri": m.url}},
		})
	case "MessageProcessingLogs('" + failedGUID + "')/ErrorInformation/$value":
		media("text/plain", failureText)
	case "MessageProcessingLogs('" + failedGUID + "')/Attachments":
		list(cpiEntity{"Id": "7361702d6974", "Name": "Payload", "ContentType": "text/xml"})
	case "MessageProcessingLogAttachments('7361702d6974')/$value":
		media("text/xml", failedPayload)
	case flowPath:
		answerCPI(w, r, http.StatusOK, cpiEntity{"Id": "Orders", "Version": "1.0.3", "Name": "Orders to ERP", "PackageId": "Sales"})
	case flowPath + "/Configurations":
		list(cpiEntity{"ParameterKey": "Timeout", "ParameterValue": "60", "DataType": "xsd:integer"},
			cpiEntity{"ParameterKey": "Receiver Host", "ParameterValue": m.host, "DataType": "xsd:string"})
	case "BuildAndDeployStatus(TaskId='" + taskID + "')":
		m.polls++
		answerCPI(w, r, http.StatusOK, cpiEntity{"TaskId": taskID, "Status": map[bool]string{true: "DEPLOYING", false: "SUCCESS"}[m.polls == 1]})
	case "IntegrationRuntimeArtifacts('Orders')":
		answerCPI(w, r, http.StatusOK, cpiEntity{"Id": "Orders", "Status": map[bool]string{true: "STARTED", false: "ERROR"}[m.deployed == rightHost]})
	case "IntegrationDesigntimeArtifacts":
		w.WriteHeader(http.StatusNotImplemented)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (m *cpiTenant) write(w http.ResponseWriter, r *http.Request, path string) {
	var body struct{ ParameterValue, DataType, ID, Name, PackageID, ArtifactContent string }
	valid := json.NewDecoder(r.Body).Decode(&body) == nil && r.Header.Get("Content-Type") == "application/json"
	zip, err := base64.StdEncoding.Strict().DecodeString(body.ArtifactContent)
	switch request := r.Method + " " + path; {
	case request == "PUT "+flowPath+"/$links/Configurations('Receiver Host')" && valid:
		m.host = body.ParameterValue
		w.WriteHeader(http.StatusAccepted)
	case request == "POST DeployIntegrationDesigntimeArtifact" && r.FormValue("Id") == "'Orders'" && r.FormValue("Version") == "'active'":
		m.deployed = m.host
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, taskID)
	case request == "POST IntegrationDesigntimeArtifacts" && valid && err == nil && body.PackageID != "":
		m.flows[body.ID] = zip
		answerCPI(w, r, http.StatusCreated, cpiEntity{"Id": body.ID, "Version": "1.0.0", "ArtifactContent": nil})
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}

func answerCPI(w http.ResponseWriter, r *http.Request, status int, d cpiEntity) {
	if !strings.Contains(r.Header.Get("Accept"), "application/json") {
		w.Header().Set("Content-Type", "application/atom+xml")
		_, _ = io.WriteString(w, "<feed/>")
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(cpiEntity{"d": d})
}
