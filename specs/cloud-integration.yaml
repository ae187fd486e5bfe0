# The OData API of SAP Cloud Integration, served by `api_config cloud-integration`.
#
# An operation goes to the set's own path unless it has a route. In a route and
# in "shows", the read that a preview displays, {Name} stands for that part of
# the key. "options" lists the query options that SAP documents for a read; the
# others are refused, because an ignored filter would give a wrong answer.

- name: IntegrationPackages
  category: integration-content
  description: packages, the folders that hold integration flows, mappings and scripts
  keys: [{name: Id}]
  operations:
    - {name: list, options: [$top, $skip]}
    - {name: get, options: []}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: IntegrationDesigntimeArtifacts
  category: integration-content
  description: integration flows (iFlows) as designed. The Version "active" is the current one
  keys: [{name: Id}, {name: Version}]
  operations:
    - name: list
      route: IntegrationPackages({PackageId})/IntegrationDesigntimeArtifacts
      options: []
      hint: Flows are listed for one package at a time.
    - {name: get, options: []}
    - name: download
      route: IntegrationDesigntimeArtifacts(Id={Id},Version={Version})/$value
      options: []
      hint: Returns the flow as a zip file. To copy it, pass "data" unchanged as ArtifactContent to create.
    - {name: list, navigation: Resources, hint: "These are the flow's scripts, schemas and mappings."}
    - {name: list, navigation: Configurations, hint: These are the flow's externalized parameters and their values.}
    - {name: create, hint: "The body has Id, Name, PackageId and ArtifactContent, a zip file in base64."}
    - {name: update, method: PUT, hint: "The body has Name and ArtifactContent, a zip file in base64."}
    - {name: delete}

- name: IntegrationFlowConfigurations
  category: integration-content
  description: externalized parameters of an integration flow, such as a receiver's address
  keys: [{name: Id}, {name: Version}, {name: ParameterKey}]
  operations:
    - name: update
      method: PUT
      route: IntegrationDesigntimeArtifacts(Id={Id},Version={Version})/$links/Configurations({ParameterKey})
      shows: IntegrationDesigntimeArtifacts(Id={Id},Version={Version})/Configurations?$filter=ParameterKey eq {ParameterKey}
      hint: The body has ParameterValue and DataType, such as xsd:string. The value takes effect when the flow is deployed again.

- name: DeployIntegrationDesigntimeArtifact
  category: integration-content
  description: Deploys or redeploys an integration flow. The Version "active" is the current one
  operations:
    - name: action
      route: DeployIntegrationDesigntimeArtifact?Id={Id}&Version={Version}
      shows: IntegrationDesigntimeArtifacts(Id={Id},Version={Version})
      hint: &deployed Returns a task id. Follow it with BuildAndDeployStatus_get, then check IntegrationRuntimeArtifacts_get.

- name: IntegrationRuntimeArtifacts
  category: integration-content
  description: deployed artifacts, with a Status of STARTING, STARTED or ERROR
  keys: [{name: Id}]
  filterable: [Id, Name, Type, Status, Version]
  operations:
    - {name: list, options: &all [$filter, $select, $orderby, $top, $skip, $inlinecount]}
    - {name: get}
    - name: errorText
      route: IntegrationRuntimeArtifacts({Id})/ErrorInformation/$value
      options: []
      hint: Says why a deployment ended in ERROR.

- name: ValueMappingDesigntimeArtifacts
  category: integration-content
  description: value mappings, the tables that translate codes between systems
  keys: [{name: Id}, {name: Version}]
  operations:
    - {name: list, options: &unfiltered [$select, $orderby, $top, $skip]}
    - {name: get}
    - {name: list, navigation: ValMapSchema, hint: These are the pairs of agency and identifier that it maps between.}
    - {name: create}
    - {name: delete}

- name: DeployValueMappingDesigntimeArtifact
  category: integration-content
  description: Deploys a value mapping
  operations:
    - name: action
      route: DeployValueMappingDesigntimeArtifact?Id={Id}&Version={Version}
      shows: ValueMappingDesigntimeArtifacts(Id={Id},Version={Version})
      hint: *deployed

- name: MessageMappingDesigntimeArtifacts
  category: integration-content
  description: reusable message mappings, which turn one message structure into another
  keys: [{name: Id}, {name: Version}]
  operations:
    - {name: list, options: *unfiltered}
    - {name: get}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: DeployMessageMappingDesigntimeArtifact
  category: integration-content
  description: Deploys a message mapping
  operations:
    - name: action
      route: DeployMessageMappingDesigntimeArtifact?Id={Id}&Version={Version}
      shows: MessageMappingDesigntimeArtifacts(Id={Id},Version={Version})
      hint: *deployed

- name: ScriptCollectionDesigntimeArtifacts
  category: integration-content
  description: script collections, the Groovy and JavaScript files that flows share
  keys: [{name: Id}, {name: Version}]
  operations:
    - name: list
      route: IntegrationPackages({PackageId})/ScriptCollectionDesigntimeArtifacts
      options: []
      hint: They are listed for one package at a time.
    - {name: get}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: DeployScriptCollectionDesigntimeArtifact
  category: integration-content
  description: Deploys a script collection
  operations:
    - name: action
      route: DeployScriptCollectionDesigntimeArtifact?Id={Id}&Version={Version}
      shows: ScriptCollectionDesigntimeArtifacts(Id={Id},Version={Version})
      hint: *deployed

- name: CustomTagConfigurations
  category: integration-content
  description: the custom tags that the tenant asks packages to carry
  keys: [{name: Id}]
  operations:
    - {name: list, route: "CustomTagConfigurations('CustomTags')/$value", options: []}
    - {name: get, route: "CustomTagConfigurations({Id})/$value", options: [], hint: The only Id is CustomTags.}
    - {name: create}

- name: BuildAndDeployStatus
  category: integration-content
  description: the progress of a deployment, by the task id that deploying returned
  keys: [{name: TaskId}]
  operations:
    - {name: list, route: "BuildAndDeployStatus(TaskId={TaskId})", options: [], hint: Tasks cannot be listed; this reads one.}
    - {name: get, route: "BuildAndDeployStatus(TaskId={TaskId})", options: []}

- name: MessageProcessingLogs
  category: message-processing-logs
  description: the log of each message, with a Status such as COMPLETED, FAILED, RETRY or ESCALATED
  keys: [{name: MessageGuid}]
  filterable: [Status, LogStart, LogEnd, IntegrationArtifact/Id, MessageGuid, CorrelationId, ApplicationMessageId, ApplicationMessageType, Sender, Receiver]
  operations:
    - name: list
      options: *all
      hint: Times are UTC, as in "Status eq 'FAILED' and LogEnd ge datetime'2026-01-31T00:00:00'". Order by "LogEnd desc" for the latest.
    - {name: get}
    - name: errorText
      route: MessageProcessingLogs({MessageGuid})/ErrorInformation/$value
      options: []
      hint: Returns the error text of a failed message.
    - name: list
      navigation: ErrorInformations
      route: MessageProcessingLogs({MessageGuid})/ErrorInformation
      hint: Names the step that failed. MessageProcessingLogs_errorText has the text.
    - {name: list, navigation: Attachments, hint: MessageProcessingLogAttachments_download has their content.}
    - name: list
      navigation: MessageProcessingLogAttachments
      route: MessageProcessingLogs({MessageGuid})/Attachments
      hint: The same as MessageProcessingLogs_Attachments_list.
    - {name: list, navigation: AdapterAttributes, hint: These are what the adapters recorded.}
    - {name: list, navigation: CustomHeaderProperties, hint: "These are the values, such as an order number, that the flow logged."}
    - {name: list, navigation: MessageStoreEntries, hint: These are the copies that Persist steps kept.}

- name: MessageProcessingLogAttachments
  category: message-processing-logs
  description: the content of a log's attachment, such as the payload of a failed message
  keys: [{name: Id}]
  operations:
    - {name: download, route: "MessageProcessingLogAttachments({Id})/$value", options: []}

- name: IdMapFromId2s
  category: message-processing-logs
  description: the source ids that an ID Mapping step mapped to one target id
  operations:
    - {name: list, route: "IdMapToIds({ToId})/FromId2s"}

- name: IdempotentRepositoryEntries
  category: message-processing-logs
  description: the ids of files and messages that adapters remember, so as to skip duplicates
  operations:
    - {name: list, options: [], hint: 'Give the entry to look for in path, as "?id=ENTRY".'}

- name: DataStoreEntries
  category: message-stores
  description: messages that flows have put in a data store
  keys: [{name: Id}, {name: DataStoreName}, {name: IntegrationFlow}, {name: Type}]
  operations:
    - {name: list, options: []}
    - {name: get, options: []}
    - {name: delete}

- name: Variables
  category: message-stores
  description: variables that flows keep between messages. A global one has an empty IntegrationFlow
  keys: [{name: VariableName}, {name: IntegrationFlow}]
  operations:
    - {name: list, options: []}
    - {name: get, options: []}

- name: NumberRanges
  category: message-stores
  description: counters that give outgoing documents their numbers
  keys: [{name: Name}]
  operations:
    - {name: list, options: []}
    - {name: get, options: []}

- name: MessageStoreEntries
  category: message-stores
  description: copies of a message that Persist steps kept
  keys: [{name: Id}]
  operations:
    - {name: list, route: "MessageProcessingLogs({MessageGuid})/MessageStoreEntries", hint: They are listed for one message at a time.}
    - {name: get}
    - {name: download, route: "MessageStoreEntries({Id})/$value", options: [], hint: Returns the payload.}

- name: JmsBrokers
  category: message-stores
  description: the JMS broker, with its queues' number, capacity and usage
  keys: [{name: Key}]
  operations:
    - {name: list, route: "JmsBrokers('Broker1')"}
    - {name: get, hint: The only Key is Broker1.}

- name: JmsResources
  category: message-stores
  description: JMS capacity, transactions, consumers and producers, as the broker reports them
  operations:
    - {name: list, route: "JmsBrokers('Broker1')"}

- name: LogFiles
  category: log-files
  description: the HTTP access and trace files of the runtime. SAP documents them for Neo only
  keys: [{name: Name}, {name: Application}]
  operations:
    - {name: list}
    - {name: get}

- name: LogFileArchives
  category: log-files
  description: zip archives of log files. Scope is all or latest, LogFileType is http or trace, NodeScope is worker
  keys: [{name: Scope}, {name: LogFileType}, {name: NodeScope}]
  operations:
    - {name: list}
    - {name: get}

- name: KeystoreEntries
  category: security-content
  description: certificates and key pairs, with their expiry dates. Hexalias is the alias's UTF-8 bytes in hex
  keys: [{name: Hexalias}]
  operations:
    - {name: list, options: [$select]}
    - {name: get}
    - {name: delete}

- name: CertificateResources
  category: security-content
  description: the certificate of a keystore entry, as PEM text
  keys: [{name: Hexalias}]
  operations:
    - {name: list, route: KeystoreEntries, options: [$select], hint: Lists the keystore entries whose certificates can be read.}
    - {name: get, route: "KeystoreEntries({Hexalias})/Certificate/$value", options: []}

- name: SSHKeyResources
  category: security-content
  description: the public key of a keystore entry, in OpenSSH format
  keys: [{name: Hexalias}]
  operations:
    - {name: list, route: KeystoreEntries, options: [$select], hint: Lists the keystore entries whose keys can be read.}
    - {name: get, route: "KeystoreEntries({Hexalias})/Sshkey/$value", options: []}

- name: UserCredentials
  category: security-content
  description: the user names and passwords that adapters log on with
  keys: [{name: Name}]
  operations: &secrets
    - {name: list, options: []}
    - {name: get, options: []}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: OAuth2ClientCredentials
  category: security-content
  description: the OAuth clients that adapters fetch tokens with
  keys: [{name: Name}]
  operations:
    - {name: list, options: [$expand]}
    - {name: get}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: SecureParameters
  category: security-content
  description: named secrets, such as API keys, that flows read
  keys: [{name: Name}]
  operations: *secrets

- name: CertificateUserMappings
  category: security-content
  description: which user a sender's client certificate logs on as. SAP documents them for Neo only
  keys: [{name: Id}]
  operations:
    - {name: list}
    - {name: get}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: AccessPolicies
  category: security-content
  description: policies that reserve artifacts and their data for a role
  keys: [{name: Id, type: int64}]
  operations:
    - {name: list, options: *all}
    - {name: get}
    - {name: list, navigation: ArtifactReferences, hint: These say which artifacts the policy protects.}
    - {name: create}
    - {name: update, method: PATCH}
    - {name: delete}

- name: Partners
  category: partner-directory
  description: the ids (Pid) of trading partners in the Partner Directory
  keys: [{name: Pid}]
  operations:
    - {name: list, options: []}
    - {name: delete, hint: This removes all of the partner's entries too.}

- name: StringParameters
  category: partner-directory
  description: a trading partner's text settings, such as an endpoint address
  keys: [{name: Pid}, {name: Id}]
  filterable: [Pid, Id]
  operations: &partnerEntries
    - {name: list, options: [$filter, $select, $orderby, $top, $skip]}
    - {name: get}
    - {name: create}
    - {name: update, method: PUT}
    - {name: delete}

- name: BinaryParameters
  category: partner-directory
  description: a trading partner's files, such as a schema or a stylesheet, in base64
  keys: [{name: Pid}, {name: Id}]
  filterable: [Pid, Id]
  operations: *partnerEntries

- name: AlternativePartners
  category: partner-directory
  description: the outside ids by which a trading partner is known. Each key is the UTF-8 bytes of Agency, Scheme or Id in hex
  keys: [{name: Hexagency}, {name: Hexscheme}, {name: Hexid}]
  filterable: [Pid, Agency, Scheme, Id]
  operations: *partnerEntries

- name: AuthorizedUsers
  category: partner-directory
  description: the users who may send messages in a trading partner's name
  keys: [{name: User}]
  filterable: [Pid, User]
  operations: *partnerEntries
