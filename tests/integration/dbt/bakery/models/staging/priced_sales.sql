{{ config(materialized='ephemeral') }}
select *, cast(pence / 100 as decimal(10, 2)) as price from {{ ref('stg_sales') }}
