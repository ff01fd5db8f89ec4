// One line for each policy: its name, and the function in its file that reads its settings.
CAULK_POLICY("caulk", caulk_policy)
CAULK_POLICY("pytorch", pytorch_policy)
CAULK_POLICY("cub", cub_policy)
CAULK_POLICY("bfc", bfc_policy)
CAULK_POLICY("rmm-pool", rmm_pool_policy)
