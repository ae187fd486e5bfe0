package expr

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestRowFilterBindsClaimsAsTypedLiterals(t *testing.T) {
	claims := map[string][]string{
		"claim.org": {"1010"}, "claim.orgs": {"1010", "1710"}, "claim.long": {"10101", "1710"}, "user.name": {"ANNA"},
		"claim.odd": {"x' or Name ne '"}, "claim.https://example.com/limit": {"500"},
	}
	for in, want := range map[string]string{
		"Org eq {claim.org}":                       "Org eq '1010'",
		"Org eq '{claim.org}'":                     "Org eq '1010'",
		"{user.name} eq Name":                      "Name eq 'ANNA'",
		"Net le {claim.https://example.com/limit}": "Net le 500M",
		"Name eq {claim.odd}":                      "Name eq 'x'' or Name ne '''",
		"Open and Org eq {claim.orgs}":             "Open eq true and (Org eq '1010' or Org eq '1710')",
		"Org in {claim.orgs}":                      "Org eq '1010' or Org eq '1710'",
		"Org in ('0001',{claim.org})":              "Org eq '0001' or Org eq '1010'",
		"Org ne {claim.orgs}":                      "Org ne '1010' and Org ne '1710'",
		"startswith(Name,{claim.orgs})":            "startswith(Name,'1010') or startswith(Name,'1710')",

		// A value that the type cannot hold is never cut to fit.
		"Org eq {claim.long}":  "Org eq '1710'",
		"Org ne {claim.long}":  "false",
		"Count eq {claim.odd}": "false",

		// A missing claim grants nothing, wherever it stands.
		"Org eq {claim.none}":               "false",
		"Org ne {claim.none}":               "false",
		"not (Org eq {claim.none})":         "false",
		"Open or Org eq {claim.none}":       "false",
		"not startswith(Name,{claim.none})": "false",

		"Ogr eq {claim.none}":               "!Org",
		"startswith(Namee,{claim.none})":    "!Name",
		"Org eq 'A{claim.org}'":             "!as a whole value",
		"Org eq {env.ORG}":                  "!not a placeholder",
		"Org eq tolower({claim.org})":       "!must be compared with a property",
		"{claim.org} eq '1010'":             "!must be compared with a property",
		"contains({user.name},{claim.org})": "!cannot take this placeholder",
	} {
		rows, err := ParseRows(in)
		var f Filter
		if err == nil {
			f, err = v2.Rows(rows, func(name string) []string { return claims[name] })
		}
		check(t, in, f.String(), err, want)
	}
}

func TestJudge(t *testing.T) {
	row := gjson.Parse(`{"Org":"1010","Name":"abc","Net":"10.50","Day":"2026-01-31","Changed":"2026-01-31T10:00:00+01:00","Count":null,"Address":{"City":"Ulm"}}`)
	for text, want := range map[string]Verdict{
		"Org eq '1010' and Address/City eq 'Ulm'":   Admitted,
		"Org in ('1','2')":                          Rejected,
		"Net eq 10.5 and Net lt 11 and Net ge 10.5": Admitted,
		"Net gt 10.5":                               Rejected,
		"Day gt 2026-01-30":                         Admitted,
		"Changed lt 2026-01-31T09:00:00.5Z":         Admitted,
		"startswith(Org,'10')":                      Admitted,
		"not contains(Name,'b')":                    Rejected,
		"Count eq null":                             Admitted,
		"Org eq '1010' or Open":                     Admitted,
		"Org eq '2' and Open":                       Rejected,

		"Org eq '1010' and Open":    Undecided, // the service fills it in
		"Name ne 'ABC'":             Undecided, // it may store capitals
		"Org ne '0000001010'":       Undecided, // or leading zeros
		"not startswith(Name,'AB')": Undecided,
		"Name gt 'a'":               Undecided,
		"Count ne 0":                Undecided,
		"tolower(Name) eq 'abc'":    Undecided,
		"Items/any()":               Undecided,
	} {
		f, err := v4.Filter(text)
		if err != nil {
			t.Fatal(err)
		}
		got := f.Judge(func(p []string) (Value, bool) {
			_, member, _ := firstNavigation(v4.Scope, p)
			json := row.Get(strings.Join(p, "."))
			v, err := FromJSON(json, member.Type)
			return v, err == nil && json.Exists()
		})
		if got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}
