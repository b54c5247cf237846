select sale_id, buyer_id, sold_on, price from {{ ref('priced_sales') }}
