select sold_on, sum(price) as takings from {{ ref('sales') }} group by sold_on
