const cds = require('@sap/cds')

module.exports = class Ledger extends cds.ApplicationService {
  init() {
    const { Invoices, Trips } = this.entities

    // As SAP does, it stores references in capitals and warns about what it accepts.
    this.before(['CREATE', 'UPDATE'], Invoices, req => {
      if (req.data.reference) req.data.reference = req.data.reference.toUpperCase()
      if (req.data.amount > 10000) req.warn('The amount is unusually high')
    })

    this.on('approve', Invoices, async req => {
      await UPDATE(req.subject).with({ status: 'approved', reference: req.data.reference })
      return SELECT.one.from(req.subject)
    })

    this.on('closeAll', async req => {
      const { length } = await SELECT.from(Invoices).where({ company: req.data.company })
      await UPDATE(Invoices).with({ status: 'closed' }).where({ company: req.data.company })
      return length
    })

    // A draft may hold any budget, but cannot be activated with a negative one.
    this.before(['CREATE', 'UPDATE'], Trips, req => {
      if (req.data.budget < 0) req.error(400, 'The budget cannot be negative')
    })

    return super.init()
  }
}
