select id as oven_id from {{ source('kitchen', 'ovens') }}
