package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"
)

func (v *visit) scalar(rules *openapi3.Schema) error {
	if v.Type == gjson.Null {
		if rules.Type != nil || len(rules.Enum) > 0 && !slices.Contains(rules.Enum, nil) {
			return fmt.Errorf("%s must not be null", v.at)
		}
		return nil
	}
	if v.Type == gjson.Number && (rules.MultipleOf != nil || rules.Format == "int64") {
		rules = new(*rules)
		// In floating point 0.07 is no multiple of 0.01, and the largest int64 overflows.
		if step := rules.MultipleOf; step != nil && !isMultiple(v.Raw, *step) {
			return fmt.Errorf("%s must be a multiple of %v", v.at, *step)
		}
		if _, err := strconv.ParseInt(v.Raw, 10, 64); rules.Format == "int64" && err == nil {
			rules.Format = ""
		}
		rules.MultipleOf = nil
	}
	err := rules.VisitJSON(decode(v.Result), fileFormats)
	if e, ok := errors.AsType[*openapi3.SchemaError](err); ok {
		return fmt.Errorf("%s: %s", v.at, cmp.Or(e.Reason, "it breaks "+e.SchemaField))
	} else if err != nil {
		return fmt.Errorf("%s is not valid", v.at)
	}
	return nil
}

// fileFormats accept what kin-openapi's do, whose pattern takes seconds for a file.
var fileFormats = openapi3.WithStringFormatValidators(map[string]openapi3.StringFormatValidator{
	"byte": openapi3.NewCallbackValidator(func(text string) error {
		const eitherAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_"
		if strings.TrimLeft(strings.TrimRight(text, "="), eitherAlphabet) != "" {
			return errors.New("write base64, without line breaks")
		}
		return nil
	}),
})

func isMultiple(number string, step float64) bool {
	const maxDigits = 400 // beyond any float64
	if len(number) > maxDigits {
		return false
	}
	n, err := decimal.NewFromString(number)
	return err == nil && max(n.Exponent(), -n.Exponent()) < maxDigits && n.Mod(decimal.NewFromFloat(step)).IsZero()
}
