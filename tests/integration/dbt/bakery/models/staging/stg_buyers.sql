select id as buyer_id, full_name, postcode from {{ ref('raw_buyers') }}
