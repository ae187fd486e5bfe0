package demo

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/sample"
)

const salesOrderCount = 1200

// SAP's letters for the processing status of a sales order.
const (
	notStarted = "A"
	inProcess  = "B"
	completed  = "C"
)

var deliveryBlocks = []string{"01", "02", "03"}

// sales is the sales order service.
type sales struct {
	orders, items *gateway.Set
	partners      *partners
	numbers       numberRange
}

func newSales(p *partners) *sales {
	s := &sales{partners: p, numbers: numberRange{last: 100000}}
	s.orders = &gateway.Set{
		Name: "A_SalesOrder", Label: "Sales Order", ETag: "LastChangeDateTime", Writable: true, Before: s.checkOrder,
		Properties: []gateway.Property{
			text("SalesOrder", "Sales Order", 10, key|computed),
			text("SalesOrderType", "Sales Order Type", 4, immutable),
			text("SalesOrganization", "Sales Organization", 4, immutable),
			text("SoldToParty", "Sold-To Party", 10, required|immutable),
			text("PurchaseOrderByCustomer", "Customer Reference", 35, 0),
			typed("CreationDate", "Created On", gateway.Date, computed),
			text("CreatedByUser", "Created By", 12, computed),
			typed("LastChangeDateTime", "Last Changed On", gateway.Timestamp, computed),
			typed("RequestedDeliveryDate", "Requested Delivery Date", gateway.Date, 0),
			number("TotalNetAmount", "Net Value", 2, "TransactionCurrency", computed),
			text("TransactionCurrency", "Document Currency", 5, computed),
			text("OverallSDProcessStatus", "Overall Status", 1, computed),
			text("DeliveryBlockReason", "Delivery Block", 2, 0),
			typed("CompleteDeliveryIsDefined", "Complete Delivery", gateway.Boolean, 0),
			text("IncotermsClassification", "Incoterms", 3, noFilter|noSort),
		},
	}
	s.items = &gateway.Set{
		Name: "A_SalesOrderItem", Label: "Sales Order Item", Writable: true, Before: s.checkItem,
		After: func(c *gateway.Change) { s.total(changed(c)["SalesOrder"], c.Now) },
		Properties: []gateway.Property{
			text("SalesOrder", "Sales Order", 10, key),
			text("SalesOrderItem", "Sales Order Item", 6, key|computed),
			text("Material", "Material", 40, required|immutable),
			text("SalesOrderItemText", "Item Description", 40, 0),
			text("MaterialGroup", "Material Group", 9, computed),
			number("RequestedQuantity", "Requested Quantity", 3, "RequestedQuantityUnit", required),
			text("RequestedQuantityUnit", "Requested Quantity Unit", 3, computed),
			number("NetAmount", "Net Value", 2, "TransactionCurrency", computed),
			text("TransactionCurrency", "Document Currency", 5, computed),
			text("ProductionPlant", "Plant", 4, computed),
		},
	}
	s.orders.Compose(s.items, "to_Item", "to_SalesOrder")
	s.seed()
	return s
}

func (s *sales) service() *gateway.Service {
	return &gateway.Service{
		Version: gateway.V2, Path: SalesPath, Namespace: "API_SALES_ORDER_SRV", PageSize: pageSize,
		Sets: []*gateway.Set{s.orders, s.items},
		Operations: []*gateway.Operation{
			{
				Name: "OverdueSalesOrders", Label: "Unfinished sales orders that were due before a date", Set: s.orders, Find: s.overdue,
				Parameters: []gateway.Property{typed("KeyDate", "Key Date", gateway.Date, required), text("SoldToParty", "Sold-To Party", 10, 0)},
			},
			{Name: "RemoveDeliveryBlock", Label: "Remove the delivery block of a sales order", Set: s.orders, Act: removeDeliveryBlock},
		},
	}
}

func (s *sales) overdue(parameters Row) []Row {
	return matching(s.orders.Rows(), func(order Row) bool {
		due, _ := order["RequestedDeliveryDate"].(time.Time)
		return order["OverallSDProcessStatus"] != completed && due.Before(parameters["KeyDate"].(time.Time)) &&
			(parameters["SoldToParty"] == nil || parameters["SoldToParty"] == order["SoldToParty"])
	})
}

func removeDeliveryBlock(c *gateway.Change, _ Row) error {
	if c.Old["DeliveryBlockReason"] == "" {
		return gateway.Reject("V1/154", "DeliveryBlockReason", "Sales order %s is not blocked for delivery", c.Old["SalesOrder"])
	}
	c.New["DeliveryBlockReason"] = ""
	return nil
}

func (s *sales) checkOrder(c *gateway.Change) error {
	order := c.New
	if order == nil {
		if c.Old["OverallSDProcessStatus"] != notStarted {
			return gateway.Reject("V1/128", "", "Sales order %s has subsequent documents and cannot be deleted", c.Old["SalesOrder"])
		}
		return nil
	}
	if block := order.Text("DeliveryBlockReason"); block != "" && !slices.Contains(deliveryBlocks, block) {
		return gateway.Reject("V1/058", "DeliveryBlockReason", "Delivery block %s is not defined", block)
	}
	if c.Old == nil {
		if err := s.open(order, c.Now.Truncate(24*time.Hour), User); err != nil {
			return err
		}
	}
	if wanted, given := order["RequestedDeliveryDate"].(time.Time); given && !sample.WorkingDay(wanted).Equal(wanted) {
		order["RequestedDeliveryDate"] = sample.WorkingDay(wanted)
		c.Warn("V1/019", "RequestedDeliveryDate", "The delivery date is no working day and was moved to "+sample.WorkingDay(wanted).Format(time.DateOnly))
	}
	return nil
}

// open gives a new order its number and what follows from its customer.
func (s *sales) open(order Row, day time.Time, user string) error {
	home, found := s.partners.find("Customer", order.Text("SoldToParty"))
	if !found {
		return gateway.Reject("VP/199", "SoldToParty", "No customer master record exists for sold-to party %s", order["SoldToParty"])
	}
	maps.Copy(order, Row{
		"SalesOrder":        s.numbers.next(),
		"SalesOrderType":    cmp.Or(order.Text("SalesOrderType"), "OR"),
		"SalesOrganization": cmp.Or(order.Text("SalesOrganization"), home.organization),
		"CreationDate":      day, "CreatedByUser": user, "TransactionCurrency": home.currency, "OverallSDProcessStatus": notStarted,
	})
	if order["RequestedDeliveryDate"] == nil {
		order["RequestedDeliveryDate"] = sample.WorkingDay(day.AddDate(0, 0, 14))
	}
	return nil
}

func (s *sales) checkItem(c *gateway.Change) error {
	order := s.orders.Rows(changed(c)["SalesOrder"])[0]
	if order["OverallSDProcessStatus"] == completed {
		return gateway.Reject("V1/045", "", "Sales order %s is completed; its items cannot be changed", order["SalesOrder"])
	}
	if c.New == nil {
		return nil
	}
	m, err := findMaterial(finishedGoods, c.New.Text("Material"))
	if err != nil {
		return err
	}
	if !c.New.Number("RequestedQuantity").IsPositive() {
		return gateway.Reject("V1/320", "RequestedQuantity", "Enter an order quantity greater than zero")
	}
	s.price(order, c.New, m)
	return nil
}

// price completes an item from its order and its material.
func (s *sales) price(order, item Row, m material) {
	maps.Copy(item, Row{
		"SalesOrderItem":     cmp.Or(item.Text("SalesOrderItem"), nextItemNumber(s.items.Rows(order["SalesOrder"]), "SalesOrderItem")),
		"SalesOrderItemText": cmp.Or(item.Text("SalesOrderItemText"), m.text),
		"MaterialGroup":      m.group, "RequestedQuantityUnit": m.unit,
		"NetAmount":           item.Number("RequestedQuantity").Mul(m.price).Round(2),
		"TransactionCurrency": order["TransactionCurrency"], "ProductionPlant": order["SalesOrganization"],
	})
}

// total carries a change of items over to their order.
func (s *sales) total(id any, now time.Time) {
	order := maps.Clone(s.orders.Rows(id)[0])
	order["TotalNetAmount"], order["LastChangeDateTime"] = sum(s.items.Rows(id), "NetAmount"), now
	s.orders.Put(order)
}

func (s *sales) seed() {
	r := sample.New(2)
	for i := range salesOrderCount {
		day := sample.Day(i, salesOrderCount)
		// A few large customers place most of the orders.
		customer := s.partners.customers[r.IntN(1+r.IntN(customerCount))]
		order := Row{
			"SoldToParty":               customer["BusinessPartner"],
			"PurchaseOrderByCustomer":   fmt.Sprintf("PO-%s/%s", day.Format("0601"), r.Digits(4)),
			"RequestedDeliveryDate":     sample.WorkingDay(day.AddDate(0, 0, r.Between(7, 45))),
			"CompleteDeliveryIsDefined": r.Chance(20),
			"IncotermsClassification":   sample.Pick(r, "EXW", "FCA", "DAP", "DAP"),
		}
		if err := s.open(order, day, sample.Pick(r, clerks...)); err != nil {
			panic(err) // the customer was taken from the master data
		}
		// The older an order is, the more likely it is finished.
		if !r.Chance(5 + 90*i*i/(salesOrderCount*salesOrderCount)) {
			order["OverallSDProcessStatus"] = completed
		} else {
			order["OverallSDProcessStatus"] = sample.Pick(r, notStarted, notStarted, inProcess)
		}
		// Some blocks were left on orders that were then closed.
		if r.Chance(3) || (order["OverallSDProcessStatus"] != completed && r.Chance(22)) {
			order["DeliveryBlockReason"] = sample.Pick(r, deliveryBlocks...)
		}
		s.orders.Put(order)

		for _, n := range r.Perm(len(finishedGoods))[:r.Between(1, 4)] {
			m := finishedGoods[n]
			item := Row{"SalesOrder": order["SalesOrder"], "Material": m.id, "RequestedQuantity": quantity(r, m)}
			s.price(order, item, m)
			s.items.Put(item)
		}
		s.total(order["SalesOrder"], r.OfficeHours(day))
	}
}

// quantity orders more of what is cheap, and fractions of what is not counted in pieces.
func quantity(r sample.Source, m material) decimal.Decimal {
	switch {
	case m.unit != "PC":
		return decimal.New(int64(r.Between(4, 800)*25), -2)
	case m.price.LessThan(cents(10000)):
		return decimal.NewFromInt(int64(r.Between(1, 20) * 5))
	default:
		return decimal.NewFromInt(int64(r.Between(1, 12)))
	}
}
