select buyer_id, full_name, postcode from {{ ref('stg_buyers') }}
