# accelerate launch --config_file recipes/accelerate/several_gpus.yaml --num_processes GPUS \
#     -m hf_noisysent train DATA --output-dir out
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
