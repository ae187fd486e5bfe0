package mcp

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"
)

func TestNoToolAcceptsAStandInAsItsArguments(t *testing.T) {
	request := []byte(`{"params":{"arguments":{"a":1},"name":"x"}}`)
	frame, l := lift(request, argumentsIn(request), false)
	standIn := argumentsIn(frame)
	if got := restore(standIn, l).Args; got != `{"a":1}` || string(frame) != `{"params":{"arguments":`+l.standIn+`,"name":"x"}}` {
		t.Errorf("%s stands for %s", frame, got)
	}
	if args, _, err := conformArgs(&Schema{Open: true}, Args(standIn), false); err == nil {
		t.Errorf("an open schema accepts %s", args)
	}
}

func TestStdioKeepsLiftedArgumentsUntilTheAnswer(t *testing.T) {
	for id, answered := range map[string]string{`7`: `7`, `"a<b"`: `"a<b"`, "\"a\u2028b\"": `"a\u2028b"`} {
		s := &stdioSession{open: map[requestID]*openRequest{}}
		frame, _ := s.serve(t.Context(), fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"x","arguments":{"a":1}}}`, id))
		s.noteSent(gjson.Parse(`{"id":` + answered + `,"method":"elicitation/create"}`))
		_, _ = s.serve(t.Context(), fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s}}`, id))
		if got := s.restore(argumentsIn(frame)).Args; got != `{"a":1}` {
			t.Errorf("id %s: after a question and a cancellation, the arguments are %s", id, got)
		}
		if s.noteSent(gjson.Parse(`{"id":` + answered + `,"error":{}}`)); len(s.open) > 0 {
			t.Errorf("id %s: the arguments outlast the answer", id)
		}
	}
}
