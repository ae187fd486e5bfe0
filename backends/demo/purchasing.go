package demo

import (
	"cmp"
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/gateway"
	"github.com/caddy-sap-mcp/caddy-sap-mcp/backends/demo/internal/sample"
)

const purchaseOrderCount = 400

// SAP's codes for the processing status of a purchase order.
const (
	inApproval = "03"
	released   = "05"
	rejected   = "08"
)

// purchasing is the purchase order service.
type purchasing struct {
	orders, items *gateway.Set
	partners      *partners
	numbers       numberRange
}

func newPurchasing(partners *partners) *purchasing {
	p := &purchasing{partners: partners, numbers: numberRange{last: 4500000000}}
	p.orders = &gateway.Set{
		Name: "PurchaseOrder", Label: "Purchase Order", ETag: "LastChangeDateTime", Writable: true, Before: p.checkOrder,
		Properties: []gateway.Property{
			text("PurchaseOrder", "Purchase Order", 10, key|computed),
			text("Supplier", "Supplier", 10, required|immutable),
			text("SupplierName", "Supplier Name", 81, computed|searchable),
			text("PurchasingOrganization", "Purchasing Organization", 4, immutable),
			text("PurchasingGroup", "Purchasing Group", 3, 0),
			typed("PurchaseOrderDate", "Purchase Order Date", gateway.Date, computed),
			text("CreatedByUser", "Created By", 12, computed),
			typed("LastChangeDateTime", "Last Changed On", gateway.Timestamp, computed),
			text("PurchasingProcessingStatus", "Processing Status", 2, computed),
			number("PurchaseOrderNetAmount", "Net Order Value", 2, "DocumentCurrency", computed),
			text("DocumentCurrency", "Currency", 3, computed),
			typed("NetPaymentDays", "Days Until Payment", gateway.Integer, 0),
			text("HeaderNote", "Note", 255, searchable|noFilter|noSort),
			typed("PurchaseOrderUUID", "Purchase Order GUID", gateway.GUID, immutable|noSort),
		},
	}
	p.items = &gateway.Set{
		Name: "PurchaseOrderItem", Label: "Purchase Order Item", Writable: true, Before: p.checkItem,
		After: func(c *gateway.Change) { p.total(changed(c)["PurchaseOrder"], c.Now) },
		Properties: []gateway.Property{
			text("PurchaseOrder", "Purchase Order", 10, key),
			text("PurchaseOrderItem", "Purchase Order Item", 5, key|computed),
			text("Material", "Material", 40, required|immutable),
			text("PurchaseOrderItemText", "Short Text", 40, searchable),
			text("MaterialGroup", "Material Group", 9, computed),
			text("Plant", "Plant", 4, computed),
			number("OrderQuantity", "Order Quantity", 3, "PurchaseOrderQuantityUnit", required),
			text("PurchaseOrderQuantityUnit", "Order Unit", 3, computed),
			number("NetPriceAmount", "Net Order Price", 2, "DocumentCurrency", 0),
			number("NetAmount", "Net Order Value", 2, "DocumentCurrency", computed),
			text("DocumentCurrency", "Currency", 3, computed),
			typed("DeliveryDate", "Delivery Date", gateway.Date, 0),
			typed("IsCompletelyDelivered", "Delivery Completed", gateway.Boolean, 0),
		},
	}
	p.orders.Compose(p.items, "_PurchaseOrderItem", "_PurchaseOrder")
	p.seed()
	return p
}

func (p *purchasing) service() *gateway.Service {
	return &gateway.Service{
		Version: gateway.V4, Path: PurchasingPath, Namespace: "com.sap.gateway.srvd_a2x.api_purchaseorder_2.v0001", PageSize: pageSize,
		Sets: []*gateway.Set{p.orders, p.items},
		Operations: []*gateway.Operation{
			{
				Name: "LateDeliveries", Label: "Undelivered items that were due before a date", Set: p.items, Find: p.late,
				Parameters: []gateway.Property{typed("KeyDate", "Key Date", gateway.Date, required)},
			},
			{
				Name: "Release", Label: "Release a purchase order that is in approval", Set: p.orders, Act: release,
				Parameters: []gateway.Property{text("Note", "Note", 255, 0)},
			},
		},
	}
}

func (p *purchasing) late(parameters Row) []Row {
	return matching(p.items.Rows(), func(item Row) bool {
		due, given := item["DeliveryDate"].(time.Time)
		return given && item["IsCompletelyDelivered"] == false && due.Before(parameters["KeyDate"].(time.Time))
	})
}

func release(c *gateway.Change, parameters Row) error {
	if c.Old["PurchasingProcessingStatus"] != inApproval {
		return gateway.Reject("ME/103", "", "Purchase order %s is not in approval", c.Old["PurchaseOrder"])
	}
	c.New["PurchasingProcessingStatus"], c.New["HeaderNote"] = released, cmp.Or(parameters.Text("Note"), c.Old.Text("HeaderNote"))
	return nil
}

func (p *purchasing) checkOrder(c *gateway.Change) error {
	switch {
	case c.New == nil && c.Old["PurchasingProcessingStatus"] == released:
		return gateway.Reject("06/115", "", "Purchase order %s is released and cannot be deleted", c.Old["PurchaseOrder"])
	case c.Old == nil:
		return p.open(c.New, c.Now.Truncate(24*time.Hour), User)
	default:
		return nil
	}
}

// open gives a new order its number and what follows from its supplier.
func (p *purchasing) open(order Row, day time.Time, user string) error {
	home, found := p.partners.find("Supplier", order.Text("Supplier"))
	if !found {
		return gateway.Reject("06/321", "Supplier", "Supplier %s does not exist", order["Supplier"])
	}
	maps.Copy(order, Row{
		"PurchaseOrder":          p.numbers.next(),
		"SupplierName":           p.partners.all.Rows(order["Supplier"])[0]["BusinessPartnerFullName"],
		"PurchasingOrganization": cmp.Or(order.Text("PurchasingOrganization"), home.organization),
		"PurchaseOrderDate":      day, "CreatedByUser": user, "DocumentCurrency": home.currency, "PurchasingProcessingStatus": inApproval,
	})
	return nil
}

func (p *purchasing) checkItem(c *gateway.Change) error {
	if c.New == nil {
		return nil
	}
	m, err := findMaterial(rawMaterials, c.New.Text("Material"))
	if err != nil {
		return err
	}
	if !c.New.Number("OrderQuantity").IsPositive() {
		return gateway.Reject("ME/083", "OrderQuantity", "Enter an order quantity greater than zero")
	}
	if c.New.Number("NetPriceAmount").IsZero() {
		c.New["NetPriceAmount"] = m.price
		c.Warn("06/207", "NetPriceAmount", "The price was taken from the purchasing info record")
	}
	p.price(p.orders.Rows(c.New["PurchaseOrder"])[0], c.New, m)
	return nil
}

// price completes an item from its order and its material.
func (p *purchasing) price(order, item Row, m material) {
	maps.Copy(item, Row{
		"PurchaseOrderItem":     cmp.Or(item.Text("PurchaseOrderItem"), nextItemNumber(p.items.Rows(order["PurchaseOrder"]), "PurchaseOrderItem")),
		"PurchaseOrderItemText": cmp.Or(item.Text("PurchaseOrderItemText"), m.text),
		"MaterialGroup":         m.group, "PurchaseOrderQuantityUnit": m.unit,
		"NetAmount":        item.Number("OrderQuantity").Mul(item.Number("NetPriceAmount")).Round(2),
		"DocumentCurrency": order["DocumentCurrency"], "Plant": order["PurchasingOrganization"],
	})
}

// total carries a change of items over to their order.
func (p *purchasing) total(id any, now time.Time) {
	order := maps.Clone(p.orders.Rows(id)[0])
	order["PurchaseOrderNetAmount"], order["LastChangeDateTime"] = sum(p.items.Rows(id), "NetAmount"), now
	p.orders.Put(order)
}

func (p *purchasing) seed() {
	r := sample.New(3)
	for i := range purchaseOrderCount {
		day, recent := sample.Day(i, purchaseOrderCount), i > purchaseOrderCount*9/10
		order := Row{
			"Supplier":          sample.Pick(r, p.partners.suppliers...)["BusinessPartner"],
			"PurchasingGroup":   sample.Pick(r, "001", "002", "003"),
			"NetPaymentDays":    decimal.NewFromInt(sample.Pick[int64](r, 14, 30, 30, 60)),
			"HeaderNote":        sample.Pick(r, "", "", "", "Urgent: line 2 is waiting", "Deliver to gate 4", "Price agreed by phone"),
			"PurchaseOrderUUID": r.GUID(),
		}
		if err := p.open(order, day, sample.Pick(r, clerks...)); err != nil {
			panic(err) // the supplier was taken from the master data
		}
		if !recent || r.Chance(40) {
			order["PurchasingProcessingStatus"] = released
			if r.Chance(4) {
				order["PurchasingProcessingStatus"] = rejected
			}
		}
		p.orders.Put(order)

		for _, n := range r.Perm(len(rawMaterials))[:r.Between(1, 4)] {
			m := rawMaterials[n]
			item := Row{
				"PurchaseOrder": order["PurchaseOrder"], "Material": m.id,
				"OrderQuantity": quantity(r, m).Mul(decimal.NewFromInt(4)), "NetPriceAmount": r.Vary(m.price, 8),
			}
			if order["PurchasingProcessingStatus"] == released {
				item["DeliveryDate"], item["IsCompletelyDelivered"] = sample.WorkingDay(day.AddDate(0, 0, r.Between(5, 30))), !recent && r.Chance(95)
			}
			p.price(order, item, m)
			p.items.Put(item)
		}
		p.total(order["PurchaseOrder"], r.OfficeHours(day))
	}
}
