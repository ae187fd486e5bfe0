const cds = require('@sap/cds')

// The test that starts the server writes the rows to load into this file.
const data = require(process.env.SHOP_DATA)

module.exports = class ShopService extends cds.ApplicationService {
  async init() {
    const { Customers, Orders, OrderItems } = this.entities

    this.on('cancel', Orders, async (req) => {
      const order = await SELECT.one.from(req.subject)
      if (order.status !== 'open') return req.reject(400, `Order ${order.ID} is not open`)
      await UPDATE(Orders, order.ID).with({ status: 'cancelled', note: req.data.reason })
      return SELECT.one.from(Orders, order.ID)
    })
    this.on('itemCount', Orders, async (req) => {
      const order = await SELECT.one.from(req.subject)
      return (await SELECT.from(OrderItems).where({ order_ID: order.ID })).length
    })
    this.on('ordersInStatus', Customers, async (req) => {
      const customer = await SELECT.one.from(req.subject)
      return (await SELECT.from(Orders).columns('ID').where({ customer_ID: customer.ID, status: req.data.status })).length
    })
    this.on('largeOrders', ({ data: { above, since } }) =>
      SELECT.from(Orders).where({ net: { '>': above }, orderDate: { '>=': since } }).orderBy('ID'))
    this.on('countOrders', async ({ data: { customerName } }) =>
      (await SELECT.from(Orders).columns('ID').where({ 'customer.name': customerName })).length)
    this.on('renameCustomer', async ({ data: { ID, name } }) => {
      await UPDATE(Customers, ID).with({ name })
      return SELECT.one.from(Customers, ID)
    })

    await INSERT.into(Customers).entries(data.customers)
    await INSERT.into(Orders).entries(data.orders)
    return super.init()
  }
}
