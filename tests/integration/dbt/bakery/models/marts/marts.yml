models:
  - name: sales
    columns:
      - name: buyer_id
        data_tests:
          - relationships: {arguments: {to: "ref('buyers')", field: buyer_id}}
  - name: metricflow_time_spine
    time_spine: {standard_granularity_column: date_day}
    columns: [{name: date_day, granularity: day}]

semantic_models:
  - name: sale_facts
    model: ref('sales')
    entities:
      - {name: buyer, type: foreign, expr: buyer_id}
      - {name: sale, type: primary, expr: sale_id}
  - name: buyer_facts
    model: ref('buyers')
    entities: [{name: buyer_id, type: primary}]
  - name: day_facts
    model: ref('daily_takings')
    entities: [{name: takings, type: primary, expr: "cast(sold_on as text)"}]

exposures:
  - name: till_report
    type: dashboard
    owner: {name: Accounts}
    depends_on: ["ref('daily_takings')"]
