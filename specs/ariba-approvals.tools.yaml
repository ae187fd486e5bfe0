# The tools made from ariba-approvals.yaml. The Caddyfile pins `user` and
# `passwordAdapter`, and sets `confirm`.
tools:
  - operation_id: listPendingApprovals
    tool_name: list_my_approvals
    enabled: true
    read_only: true
    description: List the Ariba requisitions that wait for the signed-in user's approval, oldest first.

  - operation_id: getRequisition
    tool_name: get_requisition
    enabled: true
    read_only: true
    description: Read an Ariba requisition in the signed-in user's approval flow, with its line items.

  - operation_id: decideRequisition
    tool_name: decide_requisition
    enabled: true
    read_only: false
    description: Approve or deny an Ariba requisition as the signed-in user. A decision cannot be taken back.
    preview:
      operation_id: getRequisition
