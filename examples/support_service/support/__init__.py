"""A shop's support agent. It knows nothing of the contracts that judge it.

DATABASE_URL=... PAYMENTS_URL=... ORDERS_URL=... OPENAI_API_KEY=... uvicorn support.main:app
"""
