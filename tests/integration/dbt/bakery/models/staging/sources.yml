sources:
  - name: kitchen
    schema: main
    tables: [{name: ovens}]
