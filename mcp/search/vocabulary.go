package search

import "strings"

// synonymGroups are names that SAP's products and their users give to the same
// thing, one group to a line.
const synonymGroups = `
vendor, supplier, creditor
customer, debtor, client, sold to party, account
material, product, article
employee, staff, worker, personnel
business partner, bp
purchase order, po
purchase requisition, pr
sales order, customer order
quotation, quote, offer
invoice, billing document, bill
item, line item, position
service request, ticket, case, incident
appointment, meeting
contract, agreement
delivery, shipment
stock, inventory
plant, site, factory
journal entry, accounting document, posting
gl, general ledger
bom, bill of material
uom, unit of measure
vat, tax
organisation, org
attachment, file, attached
note, text, comment
phone, telephone
email, e mail
iflow, integration flow
`

// fillers carry no meaning in a question or a name.
const fillers = `a about all am an and any are as at be by can collection could did do does for from get give has have how
i in is it its list me my of on or our please set show that the their there these this those to us was we were what when
where which who whose with find`

var (
	// synonyms maps a phrase, as its stems joined by spaces, to the others.
	synonyms      = map[string][][]string{}
	longestPhrase int
	isFiller      = map[string]bool{}
)

func init() {
	for group := range strings.Lines(synonymGroups) {
		phrases := strings.Split(group, ",")
		for i, phrase := range phrases {
			terms := stems(phrase)
			longestPhrase = max(longestPhrase, len(terms))
			key := strings.Join(terms, " ")
			for j, other := range phrases {
				if i != j {
					synonyms[key] = append(synonyms[key], stems(other))
				}
			}
		}
	}
	for _, term := range stems(fillers) {
		isFiller[term] = true
	}
}
